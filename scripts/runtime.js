// How Node is started for the nanny, in the npm package and in the image alike, and why.
// With no flags one quiet target holds about 40 MiB. Further flags, and malloc's settings, save a MiB or two at most.
export const RUNTIME_FLAGS = [
  // A small young generation, and a heap that grows slowly.
  '--optimize-for-size',
  // For src/util/garbage.ts, without which one quiet target holds 23 MiB.
  '--expose-gc',
  // A few targets run no code hot enough to repay a compiler's memory. src/util/v8-modes.ts undoes this for the rest.
  '--max-opt=0',
  // The young generation balloons while V8 marks in steps: a thousand targets then peak at 83 MiB, and not at 63.
  '--no-incremental-marking',
];

const SHEBANG_BYTES = 255;

/** The first line of an executable that starts Node with these flags. `env` must be one that knows `-S`. */
export function shebang(env, node) {
  const line = `#!${env} -S ${node} ${RUNTIME_FLAGS.join(' ')}`;
  if (line.length > SHEBANG_BYTES) throw new Error(`this #! line is too long for Linux: ${line}`);
  return `${line}\n`;
}

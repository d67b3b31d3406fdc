// How Node is started for the nanny, in the npm package and in the image alike, and why.
// With no flags one quiet target holds about 40 MiB.
export const RUNTIME_FLAGS = [
  // A small young generation, and a heap that grows slowly.
  '--optimize-for-size',
  // For src/util/garbage.ts, without which one quiet target holds 23 MiB.
  '--expose-gc',
  // A few targets run no code hot enough to repay a compiler's memory. src/util/v8-modes.ts undoes this for the rest.
  '--max-opt=0',
  // The young generation balloons while V8 marks in steps: a thousand targets then peak at 83 MiB, and not at 63.
  '--no-incremental-marking',
  // With RUNTIME_ENV these save 0.9 MiB of threads' stacks and arenas, which `--use-metrics` needs under 30Mi.
  '--single-threaded',
  '--v8-pool-size=1',
];
export const RUNTIME_ENV = { MALLOC_ARENA_MAX: '1' };

/** How much of a #! line Linux reads, before 5.1 and since. */
const SHEBANG_BYTES = { old: 127, new: 255 };

/** The first line of an executable that starts Node with all the above. `env` must be one that knows `-S`. */
export function shebang(env, node) {
  const variables = Object.entries(RUNTIME_ENV).map(([name, value]) => `${name}=${value}`);
  let line = `#!${env} -S`;
  for (const word of [...variables, node, ...RUNTIME_FLAGS]) {
    // An old kernel then loses whole flags, and not half of one.
    if (line.length + 1 + word.length > SHEBANG_BYTES.old) line = line.padEnd(SHEBANG_BYTES.old);
    line += ` ${word}`;
  }
  if (line.length > SHEBANG_BYTES.new) throw new Error(`this #! line is too long for Linux: ${line}`);
  return `${line}\n`;
}

// How Node is started for the nanny, in the npm package and in the image alike. docs/performance.md has the reasons.
export const RUNTIME_FLAGS = [
  '--optimize-for-size',
  '--expose-gc',
  '--max-opt=0',
  '--single-threaded',
  '--v8-pool-size=1',
  '--no-incremental-marking',
  '--minor-gc-task-trigger=20',
  '--regexp-interpret-all',
  '--initial-old-space-size=14',
];
export const RUNTIME_ENV = { MALLOC_ARENA_MAX: '1' };

/** How much of a #! line Linux reads, before 5.1 and since. */
const SHEBANG_BYTES = { old: 127, new: 255 };
/** So many of the last flags give way to a long path of Node. */
const DISPENSABLE_FLAGS = 2;

/** The first line of an executable that starts Node with all the above. `env` must be one that knows `-S`. */
export function shebang(env, node, flags = RUNTIME_FLAGS) {
  const variables = Object.entries(RUNTIME_ENV).map(([name, value]) => `${name}=${value}`);
  let line = `#!${env} -S`;
  for (const word of [...variables, node, ...flags]) {
    // An old kernel then loses whole flags, and not half of one.
    if (line.length + 1 + word.length > SHEBANG_BYTES.old) line = line.padEnd(SHEBANG_BYTES.old);
    line += ` ${word}`;
  }
  if (line.length <= SHEBANG_BYTES.new) return `${line}\n`;
  if (flags.length > RUNTIME_FLAGS.length - DISPENSABLE_FLAGS) return shebang(env, node, flags.slice(0, -1));
  throw new Error(`this #! line is too long for Linux: ${line}`);
}

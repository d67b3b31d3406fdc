// V8 lets megabytes of garbage pile up before it collects any, and under a small memory limit there is no room for that.

const MiB = 2 ** 20;
const SPENT_BYTES_TO_A_MINOR = MiB / 4;
const MINORS_TO_A_MAJOR = 96;
const SLACK_BYTES = 0.9 * MiB;
/** Shrinking a heap copies it, which for a large one costs more memory than it saves. */
const LARGEST_SHRUNK_BYTES = 14 * MiB;

let spentBytes = 0;
let minors = 0;
let liveBytes = 0;

/**
 * Buffers live outside V8's heap, so reading large bodies makes garbage that V8 sees no need to
 * collect until there are tens of megabytes. A minor collection frees most of it in under a
 * millisecond; the last buffers of each body have grown old by then, and take a major one.
 */
export function noteSpentBuffer(bytes: number): void {
  spentBytes += bytes;
  if (spentBytes < SPENT_BYTES_TO_A_MINOR) return;
  spentBytes = 0;
  globalThis.gc?.({ type: ++minors % MINORS_TO_A_MAJOR === 0 ? 'major' : 'minor' });
}

/** For a quiet moment. Only this kind of collection hands the freed pages back to the system. */
export function shrinkHeapIfGrown(): void {
  const used = usedBytes();
  if (used - liveBytes < SLACK_BYTES || used > LARGEST_SHRUNK_BYTES) return;
  globalThis.gc?.({ type: 'major', flavor: 'last-resort' });
  liveBytes = usedBytes();
}

function usedBytes(): number {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

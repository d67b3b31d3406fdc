// V8 lets megabytes of garbage pile up before it collects any. scripts/runtime.js says what that would cost.

const MiB = 2 ** 20;
const SPENT_BYTES_TO_A_MINOR = MiB / 4;
/** The young generation takes up to 1 MiB of this, and is emptied without help. */
const SLACK = { leastBytes: 1.5 * MiB, share: 0.2 };
/** Shrinking a heap copies it, which for a large one costs more memory than it saves. */
const LARGE_HEAP_BYTES = 14 * MiB;

let spentBytes = 0;
let liveBytes = 0;

/** Buffers live outside V8's heap, so it sees no need to collect those of large bodies. This takes under a millisecond. */
export function noteSpentBuffer(bytes: number): void {
  spentBytes += bytes;
  if (spentBytes < SPENT_BYTES_TO_A_MINOR) return;
  spentBytes = 0;
  globalThis.gc?.({ type: 'minor' });
  if (heapBytes() > LARGE_HEAP_BYTES) collectIfGrown();
}

/** For the time between two polls. */
export function collectIfGrown(): void {
  const used = heapBytes();
  if (used - liveBytes < Math.max(SLACK.leastBytes, SLACK.share * liveBytes)) return;
  // Only the last resort hands the freed pages back to the system.
  globalThis.gc?.({ type: 'major', flavor: used > LARGE_HEAP_BYTES ? 'regular' : 'last-resort' });
  liveBytes = heapBytes();
}

function heapBytes(): number {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

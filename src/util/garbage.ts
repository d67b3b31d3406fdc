// V8 lets megabytes of garbage pile up before it collects any, and under a small memory limit there is no room for that.
import { readFileSync } from 'node:fs';

const MiB = 2 ** 20;
const SPENT_BYTES_TO_A_MINOR = MiB / 4;
const MINORS_TO_A_MAJOR = 96;
/** Shrinking a heap copies it, which for a large one costs more memory than it saves. */
const LARGE_HEAP_BYTES = 14 * MiB;
const LARGE_HEAP_GROWTH = 1.2;
/** Shrinking costs the CPU of ten polls, so it is done often only where the container's limit leaves no choice. */
const isCramped = (process.constrainedMemory() || Number.POSITIVE_INFINITY) < 32 * MiB;
/** The young generation takes the first 0.6 MiB of this at once. */
const SMALL_HEAP_SLACK_BYTES = (isCramped ? 1.1 : 2) * MiB;

let spentBytes = 0;
let minors = 0;
/** What was in use after the last collection of each kind. */
const after = { collecting: 0, shrinking: 0 };

/**
 * Buffers live outside V8's heap, so moving large bodies makes garbage that V8 sees no need to
 * collect until there are tens of megabytes. A minor collection frees most of it in under a
 * millisecond; the last buffers of each body have grown old by then, and take a major one.
 */
export function noteSpentBuffer(bytes: number): void {
  spentBytes += bytes;
  if (spentBytes < SPENT_BYTES_TO_A_MINOR) return;
  spentBytes = 0;
  globalThis.gc?.({ type: ++minors % MINORS_TO_A_MAJOR === 0 ? 'major' : 'minor' });
  collectLargeHeap(heapBytes());
}

/** For a quiet moment. */
export function collectIfGrown(): void {
  if (anonymousBytes() - after.shrinking < SMALL_HEAP_SLACK_BYTES) return;
  const used = heapBytes();
  if (used > LARGE_HEAP_BYTES) collectLargeHeap(used);
  else shrinkSmallHeap();
}

function collectLargeHeap(used: number): void {
  if (used <= Math.max(LARGE_HEAP_BYTES, LARGE_HEAP_GROWTH * after.collecting)) return;
  globalThis.gc?.({ type: 'major' });
  after.collecting = heapBytes();
}

function shrinkSmallHeap(): void {
  // Only this flavor hands the freed pages back to the system.
  globalThis.gc?.({ type: 'major', flavor: 'last-resort' });
  after.shrinking = anonymousBytes();
  minors = 0;
}

function heapBytes(): number {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** What counts against a memory limit and cannot be taken back. Where the system does not say, the heap stands in. */
function anonymousBytes(): number {
  try {
    const status = readFileSync('/proc/self/status', 'utf8');
    const start = status.indexOf('RssAnon:');
    if (start >= 0) return 1024 * Number.parseInt(status.slice(start + 'RssAnon:'.length), 10);
  } catch {}
  return heapBytes();
}

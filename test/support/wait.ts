import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `condition` gives something truthy, and returns it. The deadline only keeps a failure from hanging. */
export async function until(what, condition, timeoutMs = 40_000, everyMs = 25) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline)
      throw new Error(`timed out waiting for ${typeof what === 'function' ? await what() : what}`);
    await sleep(everyMs);
  }
}

export const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, index) => from + index);

export async function inParallel(items, work, width = 16) {
  const queue = items.values();
  await Promise.all(
    range(0, width).map(async () => {
      for (const item of queue) await work(item);
    }),
  );
}

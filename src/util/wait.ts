import { setTimeout } from 'node:timers/promises';

/** Resolves after `delayMs`, or as soon as the signal aborts. It never rejects. */
export const sleep = (delayMs: number, signal?: AbortSignal): Promise<void> =>
  setTimeout(delayMs, undefined, { signal }).catch(() => {});

/** Stops waiting for shared work when the signal aborts; the work itself goes on for its other callers. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

const FIRST_RETRY_MS = 250;
const OUTAGE_CEILING_MS = { least: 1000, most: 30_000 };
const FIRST_REFUSAL_MS = 1000;
const REFUSAL_CEILING_MS = 5 * 60_000;

/** Something that went wrong, as plain data, and classified by what should happen next. */
export interface Failure {
  /**
   * - An `outage` passes by itself, so it is retried soon, and then ever less often.
   * - A `refusal` is a write that the cluster will not take. Polling goes on, but that write is seldom repeated.
   * - A `standing` failure waits for a person or a controller, so it is looked at again at an easy pace.
   */
  kind: 'outage' | 'refusal' | 'standing';
  message: string;
  /** Set if the cause has nothing to do with the object, and is then the same for every target that it hits. */
  sharedCause?: string | undefined;
  /** The least wait before another attempt. */
  retryAfterMs?: number | undefined;
}

/** The wait after the `failures`th outage in a row. `random` is from 0 to 1. */
export function outageDelayMs(
  failures: number,
  { retryAfterMs = 0 }: Failure,
  pollPeriodMs: number,
  random: number,
): number {
  const ceiling = Math.min(Math.max(pollPeriodMs, OUTAGE_CEILING_MS.least), OUTAGE_CEILING_MS.most);
  return Math.max(doubling(FIRST_RETRY_MS, failures, ceiling, random), retryAfterMs);
}

export const refusalDelayMs = (refusals: number, { retryAfterMs = 0 }: Failure, random: number): number =>
  Math.max(doubling(FIRST_REFUSAL_MS, refusals, REFUSAL_CEILING_MS, random), retryAfterMs);

/** The wait until the next poll after a failed one; `undefined` is the regular period. */
export function pollDelayMs(
  failures: number,
  failure: Failure,
  pollPeriodMs: number,
  random: number,
): number | undefined {
  const slowPolls = pollPeriodMs > OUTAGE_CEILING_MS.most;
  const retriesEarly = failure.kind === 'outage' || (failure.kind === 'standing' && slowPolls);
  return retriesEarly ? outageDelayMs(failures, failure, pollPeriodMs, random) : undefined;
}

/** Jitter only shortens a wait, so a ceiling is never passed. */
export const jittered = (delayMs: number, random = Math.random()): number => delayMs * (1 - random / 5);

const doubling = (firstMs: number, times: number, ceilingMs: number, random: number) =>
  jittered(Math.min(firstMs * 2 ** (times - 1), ceilingMs), random);

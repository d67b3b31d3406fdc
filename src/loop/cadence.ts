import { type Failure, pollDelayMs } from '../util/backoff.ts';
import { uptimeMs } from '../util/time.ts';

/** A retry waits this much longer for those due just after it, so that they share one round and one census. */
const TOGETHER_MS = 20;
const SOONEST_RECHECK_MS = 1000;

/** When a recurring piece of work is next due: with the regular rounds, or after a failure at a time of its own. */
export class Cadence {
  readonly #pollPeriodMs: number;
  #failures = 0;
  #retryAt: number | undefined;

  constructor(pollPeriodMs: number) {
    this.#pollPeriodMs = pollPeriodMs;
  }

  get failing(): boolean {
    return this.#failures > 0;
  }

  /** When to start a round for its sake, if it waits for a retry. */
  get wakeAt(): number | undefined {
    return this.#retryAt && this.#retryAt + TOGETHER_MS;
  }

  isDue(now: number, regularRound: boolean): boolean {
    return this.#retryAt === undefined ? regularRound : this.#retryAt <= now;
  }

  /** With `recheckInMs` it is next due after that long, if that is sooner than the regular rounds come. */
  succeeded(recheckInMs = Number.POSITIVE_INFINITY): void {
    this.#failures = 0;
    const delayMs = Math.max(recheckInMs, SOONEST_RECHECK_MS);
    this.#retryAt = delayMs < this.#pollPeriodMs ? uptimeMs() + delayMs : undefined;
  }

  /** Work that fails in one round is given the same `random`, so it is retried in one round too. */
  failed(failure: Failure, random: number): void {
    const delayMs = pollDelayMs(++this.#failures, failure, this.#pollPeriodMs, random);
    this.#retryAt = delayMs === undefined ? undefined : uptimeMs() + delayMs;
  }

  /** The work waits for something shared, which has a backoff of its own. Its own count of failures stays. */
  postponed(delayMs: number): void {
    this.#retryAt = uptimeMs() + delayMs;
  }
}

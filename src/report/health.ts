import { printable } from '../util/text.ts';
import { uptimeMs } from '../util/time.ts';

interface Duty {
  everSucceeded: boolean;
  /** When the first attempt since the last success began. */
  tryingSince: number | undefined;
  problem: string | undefined;
}

const MAX_REASONS = 10;
/** The duty that a nanny has from its start. */
export const CONFIGURATION = 'the configuration';

/** Answers the probes. Health is about the loop alone; readiness is about its duties, such as each target. */
export class Health {
  readonly #stalledAfterMs: number;
  readonly #unreadyAfterMs: number;
  readonly #now: () => number;
  readonly #duties = new Map<string, Duty>();
  #progressAt: number;
  /** Why the configuration as it stands is not in force, even if an earlier one is. */
  configurationProblem: string | undefined;

  constructor(
    { pollPeriodMs, requestTimeoutMs }: { pollPeriodMs: number; requestTimeoutMs: number },
    now = uptimeMs,
  ) {
    // Long enough for a poll in which every request times out, or that lists a huge cluster on little CPU.
    this.#stalledAfterMs = pollPeriodMs + 20 * Math.max(requestTimeoutMs, 30_000);
    this.#unreadyAfterMs = Math.max(3 * pollPeriodMs, 30_000);
    this.#now = now;
    this.#progressAt = now();
  }

  /** The loop is running, and everything that it began before `since` has ended. */
  noteProgress(since: number): void {
    this.#progressAt = since;
  }

  /** The nanny is not ready until this duty has succeeded. */
  expect(name: string): Duty {
    const duty = this.#duties.get(name) ?? {
      everSucceeded: false,
      tryingSince: undefined,
      problem: undefined,
    };
    this.#duties.set(name, duty);
    return duty;
  }

  attempting(name: string): void {
    this.expect(name).tryingSince ??= this.#now();
  }

  succeeded(name: string): void {
    this.#duties.set(name, { everSucceeded: true, tryingSince: undefined, problem: undefined });
  }

  failed(name: string, problem: string): void {
    this.attempting(name);
    this.expect(name).problem = problem;
  }

  release(name: string): void {
    this.#duties.delete(name);
  }

  whyUnhealthy(): string | undefined {
    return this.#now() - this.#progressAt > this.#stalledAfterMs
      ? 'the poll loop has stopped turning'
      : undefined;
  }

  /** Unlike readiness, this allows no time for a failure to pass. */
  whyLastPollFailed(): string | undefined {
    const why = this.configurationProblem ?? this.#duties.values().find(({ problem }) => problem)?.problem;
    return why && printable(why);
  }

  whyUnready(): string | undefined {
    const now = this.#now();
    const reasons = [...this.#duties]
      .filter(
        ([, { everSucceeded, tryingSince = now }]) =>
          !everSucceeded || now - tryingSince >= this.#unreadyAfterMs,
      )
      .map(
        ([name, { problem, everSucceeded }]) =>
          `${name}: ${problem ?? (everSucceeded ? 'the poll is not finishing' : 'no poll has succeeded yet')}`,
      );
    return reasons.slice(0, MAX_REASONS).map(printable).join('\n') || undefined;
  }
}

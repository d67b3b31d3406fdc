import { isDeepStrictEqual } from 'node:util';
import { readFailure } from '../kube/api/classify.ts';
import { type Counts, type Policy, type Target, type Unit, unitsOf } from '../sizing/policy.ts';
import { type Failure, outageDelayMs } from '../util/backoff.ts';
import { uptimeMs } from '../util/time.ts';
import { type CensusPlan, planCensus } from './census-plan.ts';
import { Counter, type CounterOptions, type CountsFor, type Subject } from './counter.ts';

export type Reading = { counts: Counts } | { failure: Failure };

type SharedReading = { countsFor: CountsFor } | { failure: Failure };

export interface CensusOptions extends CounterOptions {
  countFromGauges: boolean;
  pollPeriodMs: number;
}

/** A count is used for a poll period, within these bounds, and is then read again. */
const FRESH_MS = { least: 1000, most: 10_000 };
const SUBJECTS: Record<Subject, readonly Unit[]> = {
  nodes: ['nodes', 'cores'],
  pods: ['pods', 'containers'],
};

interface Attempt {
  reading: Promise<SharedReading>;
  /** Absent while the read is under way. */
  usableUntil?: number;
  /** How many outages in a row it took to get here, this one included. */
  outages: number;
}

/** Measures the cluster once for all targets. They share each read, and after an outage each retry. */
export class Census {
  readonly #options: CensusOptions;
  readonly #counter: Counter;
  readonly #attempts = new Map<Subject, Attempt>();
  #plan: CensusPlan = {};

  constructor(options: CensusOptions) {
    this.#options = options;
    this.#counter = new Counter(options);
  }

  adopt(policy: Policy): void {
    const former = this.#plan;
    this.#plan = planCensus(policy, this.#options.countFromGauges);
    for (const subject of this.#attempts.keys()) {
      if (!isDeepStrictEqual(former[subject], this.#plan[subject])) this.#forget(subject);
    }
  }

  /** The next read counts anew, unless it is waiting out an outage. */
  expire(): void {
    for (const attempt of this.#attempts.values()) {
      if (attempt.usableUntil !== undefined && attempt.outages === 0) attempt.usableUntil = 0;
    }
  }

  stopWatching(): void {
    for (const subject of this.#attempts.keys()) this.#forget(subject);
  }

  async read(target: Target): Promise<Reading> {
    const units = unitsOf(target);
    const subjects = (['nodes', 'pods'] as const).filter((subject) =>
      SUBJECTS[subject].some((unit) => units.includes(unit)),
    );
    const all: Counts = {};
    for (const reading of await Promise.all(subjects.map((subject) => this.#read(subject)))) {
      if ('failure' in reading) return reading;
      Object.assign(all, reading.countsFor(target.nodes));
    }

    // An empty pool is a fact, and so are zero pods beside some nodes. A cluster that shows nothing at all is not.
    const isFact = (unit: Unit) => (unit === 'cores' ? all.nodes === 0 : all.nodes !== undefined);
    const unknown = units.find((unit) => !all[unit] && !isFact(unit));
    if (unknown)
      return {
        failure: { kind: 'standing', message: `the count of ${unknown} is zero, which is taken as unknown` },
      };
    return { counts: Object.fromEntries(units.map((unit) => [unit, all[unit]])) };
  }

  async #read(subject: Subject): Promise<SharedReading> {
    let attempt = this.#attempts.get(subject);
    if (!attempt || uptimeMs() >= (attempt.usableUntil ?? Number.POSITIVE_INFINITY)) {
      attempt = this.#begin(subject, attempt?.outages ?? 0);
      this.#attempts.set(subject, attempt);
    }
    const plan = this.#plan;
    const reading = await attempt.reading;
    // A reload has changed what is counted, which must not fail the targets that it left as they were.
    if (plan !== this.#plan && this.#attempts.get(subject) !== attempt) return this.#read(subject);
    if (!('failure' in reading) || attempt.outages === 0) return reading;
    return {
      failure: {
        ...reading.failure,
        retryAfterMs: Math.max(0, (attempt.usableUntil ?? 0) - uptimeMs()),
      },
    };
  }

  #begin(subject: Subject, outages: number): Attempt {
    const { pollPeriodMs } = this.#options;
    const settle = (reading: SharedReading) => {
      const outage = 'failure' in reading && reading.failure.kind === 'outage' && reading.failure;
      attempt.outages = outage ? outages + 1 : 0;
      const usableMs = outage
        ? outageDelayMs(attempt.outages, outage, pollPeriodMs, Math.random())
        : Math.min(Math.max(pollPeriodMs, FRESH_MS.least), FRESH_MS.most);
      attempt.usableUntil = uptimeMs() + usableMs;
      return reading;
    };
    const reading = this.#counter.count(subject, this.#plan).then(
      (countsFor) => settle({ countsFor }),
      (error) => settle({ failure: readFailure(error) }),
    );
    const attempt: Attempt = { reading, outages };
    return attempt;
  }

  #forget(subject: Subject): void {
    this.#attempts.delete(subject);
    this.#counter.stopWatching(subject);
  }
}

import { formatDuration } from '../util/text.ts';
import { uptimeMs } from '../util/time.ts';
import type { Log } from './log.ts';

type Level = 'info' | 'warn' | 'error';

const SUMMARY_EVERY_MS = 10 * 60_000;
/** One outage shows as several errors in turn; past this many, the rest wait for the summary. */
const MAX_WORDINGS = 5;

interface Problem {
  since: number;
  loggedAt: number;
  times: number;
  wordings: Set<string>;
}

/** Keeps lines from repeating. It logs when something begins, changes or ends, and is silent while it stays as it is. */
export class QuietLog {
  readonly #log: Log;
  readonly #now: () => number;
  readonly #problems = new Map<string, Problem>();
  readonly #notices = new Map<string, string>();

  constructor(log: Log, now = uptimeMs) {
    this.#log = log;
    this.#now = now;
  }

  /**
   * Logs a problem once, then in an occasional summary. Returns whether it logged it as new.
   * Messages with the same `wording` count as the same.
   */
  raise(key: string, level: Level, message: string, fields: object = {}, wording = message): boolean {
    const now = this.#now();
    const problem = this.#problems.get(key) ?? { since: now, loggedAt: now, times: 0, wordings: new Set() };
    this.#problems.set(key, problem);
    problem.times++;

    const isNew = !problem.wordings.has(wording) && problem.wordings.size < MAX_WORDINGS;
    if (isNew) {
      problem.wordings.add(wording);
      this.#log[level](fields, message);
    } else if (now - problem.loggedAt >= SUMMARY_EVERY_MS) {
      problem.wordings = new Set([wording]);
      const { times, since } = problem;
      this.#log[level]({ ...fields, times }, `${message} (${times} times in ${formatDuration(now - since)})`);
    } else return false;
    problem.loggedAt = now;
    return isNew;
  }

  /** Logs the recovery, if there was a problem. */
  resolve(key: string, message: string, fields: object = {}): void {
    const problem = this.#problems.get(key);
    if (!problem) return;
    this.#problems.delete(key);
    const lasted = formatDuration(this.#now() - problem.since);
    this.#log.info({ ...fields, times: problem.times }, `${message}: recovered after ${lasted}`);
  }

  /** Logs a message unless it is the last one logged under this key. Returns whether it did. */
  notice(key: string, level: Level, message: string, fields: object = {}, wording = message): boolean {
    if (this.#notices.get(key) === wording) return false;
    this.#notices.set(key, wording);
    this.#log[level](fields, message);
    return true;
  }

  /** Returns whether there was a notice. */
  withdraw(key: string): boolean {
    return this.#notices.delete(key);
  }

  /** Drops, without a word, all that is kept under keys that start so. */
  forget(prefix: string): void {
    for (const kept of [this.#problems, this.#notices]) {
      for (const key of kept.keys()) if (key.startsWith(prefix)) kept.delete(key);
    }
  }
}

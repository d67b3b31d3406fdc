import type { Policy, Target } from '../sizing/policy.ts';
import { abridge, ConfigError, type Warn } from './problems.ts';
import { unitSlipsIn } from './values/unit-slips.ts';

/** Where a configuration's text comes from, and what it means. */
export interface Dialect {
  /** Names the text in messages. */
  origin: string | undefined;
  /** `undefined` if it is plainly absent. */
  read(): Promise<string | undefined> | string | undefined;
  /** `undefined` if the text holds nothing. */
  parse(text: string, warn: Warn): Promise<unknown> | unknown;
  /** `document` is `undefined` if the text has been absent or empty from the start. */
  translate(document: unknown, warn: Warn): Promise<Policy> | Policy;
}

export interface Reload {
  /** The last good one, which is the same object until the text changes. */
  policy: Policy | undefined;
  /** Why the present text is not in force. */
  error?: unknown;
  /** About `policy`. */
  warnings: readonly string[];
}

/** Keeps a policy current. A text that cannot be read or used leaves the last good policy in force. */
export class PolicySource {
  readonly #dialect: Dialect;
  readonly #observe: boolean;
  #last: { text: string | undefined; error?: unknown } | undefined;
  #good: Reload = { policy: undefined, warnings: [] };
  #hadDocument = false;

  /** With `observe`, every target is observed whatever the text says. */
  constructor(dialect: Dialect, { observe = false } = {}) {
    this.#dialect = dialect;
    this.#observe = observe;
  }

  async reload(): Promise<Reload> {
    let text: string | undefined;
    try {
      text = await this.#dialect.read();
    } catch (error) {
      return { ...this.#good, error: this.#locate(error) };
    }
    if (this.#last && this.#last.text === text) return { ...this.#good, error: this.#last.error };

    this.#last = { text };
    try {
      const warnings: string[] = [];
      const policy = await this.#translate(text, (warning) => warnings.push(warning));
      this.#good = { policy, warnings: abridge([...new Set(warnings), ...unitSlipsIn(policy)], 'warnings') };
    } catch (error) {
      this.#last.error = this.#locate(error);
    }
    return { ...this.#good, error: this.#last.error };
  }

  async #translate(text: string | undefined, warn: Warn): Promise<Policy> {
    const hadDocument = this.#hadDocument;
    // Set first, because a text that does not parse is also a text that was there.
    this.#hadDocument = true;
    const document = text ? await this.#dialect.parse(text, warn) : undefined;
    if (document === undefined) {
      this.#hadDocument = hadDocument;
      if (hadDocument)
        throw new ConfigError(
          `${text === undefined ? 'is gone' : 'is now empty'}; restore it, or restart to do without it`,
        );
    }
    const policy = await this.#dialect.translate(document, warn);
    return this.#observe ? allObserved(policy) : policy;
  }

  #locate(error: unknown): unknown {
    const { origin } = this.#dialect;
    return origin && error instanceof ConfigError ? error.within(origin) : error;
  }
}

function allObserved({ targets, selectors }: Policy): Policy {
  const observed = (target: Target) => ({ ...target, observe: true });
  return {
    targets: targets.map(observed),
    ...(selectors && {
      selectors: selectors.map((one) => ({ ...one, templates: one.templates.map(observed) })),
    }),
  };
}

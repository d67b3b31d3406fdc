import { ConfigError } from '../problems.ts';

export const MAX_DEPTH = 20;
const MAX_VALUES = 100_000;
const MAX_CHARACTERS = 4 * 2 ** 20;

/** A few aliases can stand for billions of values, or for a cycle. */
export function withinLimits(document: unknown): unknown {
  let [values, characters] = [0, 0];
  const visit = (value: unknown, depth: number) => {
    if (++values > MAX_VALUES)
      throw new ConfigError(`holds more than ${MAX_VALUES} values, counting aliases; split it up`);
    if (depth > MAX_DEPTH)
      throw new ConfigError(`is nested more than ${MAX_DEPTH} deep, counting aliases; flatten it`);
    if (typeof value === 'string') characters += value.length;
    if (characters > MAX_CHARACTERS)
      throw new ConfigError('holds more than 4 MiB of text, counting aliases; split it up');
    if (!value || typeof value !== 'object') return;
    for (const [key, child] of Object.entries(value)) {
      characters += key.length;
      visit(child, depth + 1);
    }
  };
  visit(document, 0);
  return document;
}

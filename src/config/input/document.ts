import { FAILSAFE_SCHEMA, loadAll, mergeTag, nullCoreTag, YAMLException } from 'js-yaml';
import { messageOf } from '../../util/errors.ts';
import { clip } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';

const MAX_DEPTH = 20;
const MAX_ALIASES = 1000;
const MAX_VALUES = 100_000;
const MAX_CHARACTERS = 4 * 2 ** 20;

/** Every scalar stays text, so `0.1` and `"0.1"` are the same and no quantity passes through a float. */
const SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

/** Reads YAML or JSON. A document with nothing but comments in it is `undefined`. */
export function parseDocument(text: string): unknown {
  const [document, ...others] = parseDocuments(text, MAX_DEPTH);
  if (others.length > 0) throw new ConfigError('holds more than one YAML document; keep one');
  refuseBombs(document);
  return document;
}

/** The documents that are not empty. Their aliases are not expanded, so they must not be walked whole. */
export function parseDocuments(text: string, maxDepth: number): unknown[] {
  try {
    const documents = loadAll(withoutJsonComments(text), {
      schema: SCHEMA,
      maxDepth,
      maxAliases: MAX_ALIASES,
    });
    return documents.filter((candidate) => candidate !== null && candidate !== '');
  } catch (error) {
    const place = error instanceof YAMLException && error.mark ? ` on line ${error.mark.line + 1}` : '';
    const problem = error instanceof YAMLException ? error.reason : messageOf(error);
    const hint = text.includes('{{') ? '; it holds a {{ template }} that was not rendered' : '';
    throw new ConfigError(`cannot be read as YAML or JSON: ${clip(problem, 200)}${place}${hint}`);
  }
}

function withoutJsonComments(text: string): string {
  const source = text.replace(/^\uFEFF/, '');
  if (!/^\s*(\{|\/[/*])/.test(source)) return source;
  // Strings and YAML comments are matched only to be stepped over. Newlines stay, for line numbers.
  return source.replace(/"(?:[^"\\\n]|\\.)*"?|#.*|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, (token) =>
    token.startsWith('/') ? token.replace(/[^\n]/g, '') : token,
  );
}

/** A few aliases can stand for billions of values, or for a cycle. */
function refuseBombs(document: unknown): void {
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
}

import { FAILSAFE_SCHEMA, loadAll, mergeTag, nullCoreTag, YAMLException } from 'js-yaml';
import { messageOf } from '../../util/errors.ts';
import { clip } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';
import { templateHint, withoutJsonComments } from './json.ts';
import { MAX_DEPTH, withinLimits } from './limits.ts';

const MAX_ALIASES = 1000;

/** Every scalar stays text, so `0.1` and `"0.1"` are the same and no quantity passes through a float. */
const SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

/**
 * Reads YAML, of which JSON is a part. A document with nothing but comments in it is `undefined`.
 * With `lastKeyWins` a key may be repeated, as it may wherever Kubernetes reads YAML.
 */
export function parseDocument(text: string, { lastKeyWins = false } = {}): unknown {
  const [document, ...others] = parseDocuments(text, { maxDepth: MAX_DEPTH, lastKeyWins });
  if (others.length > 0) throw new ConfigError('holds more than one YAML document; keep one');
  return withinLimits(document);
}

/** The documents that are not empty. Their aliases are not expanded, so they must not be walked whole. */
export function parseDocuments(text: string, { maxDepth = MAX_DEPTH, lastKeyWins = false }): unknown[] {
  try {
    const documents = loadAll(withoutJsonComments(text), {
      schema: SCHEMA,
      maxDepth,
      maxAliases: MAX_ALIASES,
      json: lastKeyWins,
    });
    return documents.filter((candidate) => candidate !== null && candidate !== '');
  } catch (error) {
    const place = error instanceof YAMLException && error.mark ? ` on line ${error.mark.line + 1}` : '';
    const problem = error instanceof YAMLException ? error.reason : messageOf(error);
    throw new ConfigError(
      `cannot be read as YAML or JSON: ${clip(problem, 200)}${place}${templateHint(text)}`,
    );
  }
}

import * as v from 'valibot';
import { isMapping } from '../../util/mapping.ts';
import { clip, quote } from '../../util/text.ts';
import { ConfigError, suggest, type Warn } from '../problems.ts';
import { boolean, integer, parseValue, type ValueType } from './values.ts';

const MAX_STEPS = 1000;

/** One value of a document, read as its flag would be. */
export function scalar<T>(
  type: ValueType<T>,
  description?: string,
  bare: v.GenericSchema<number> | v.GenericSchema<boolean> = v.number(),
) {
  return v.pipe(
    // The parser yields only strings; `bare` is here for editors, which see the file with its own types.
    v.union([v.string(), bare], (issue) =>
      issue.input === null ? 'has no value' : 'must be a single value',
    ),
    v.metadata({ description, ...type.schema }),
    v.rawTransform<string | number | boolean, T>(({ dataset, addIssue, NEVER }) => {
      try {
        return parseValue(type, String(dataset.value).trim());
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        addIssue({ message: error.message });
        return NEVER;
      }
    }),
  );
}

/** A boolean, in any of the ways that YAML and Go spell one. */
export function toggle(description: string) {
  const spelt: ValueType<boolean> = {
    ...boolean,
    parse: (text) =>
      /^(yes|no|on|off|true|false)$/i.test(text) ? /^(y|on|t)/i.test(text) : boolean.parse(text),
  };
  return v.optional(scalar(spelt, description, v.boolean()));
}

/** A mapping with these keys and no others. */
export function mapping<const Entries extends v.ObjectEntries>(entries: Entries) {
  const keys = Object.keys(entries);
  const wrongKind = v.never(`must be a mapping with the keys ${keys.join(', ')}`);
  const known = v.strictObject(entries, 'is required');
  return chosenByValue(known, (value) => {
    if (!isMapping(value)) return wrongKind;
    // A strict object stops at the first unknown key, and takes `constructor` for a known one.
    const strangers = Object.keys(value)
      .filter((key) => !keys.includes(key))
      .map((key) => [key, v.never(() => `is not a known key; ${suggest(key, keys)}`)]);
    return strangers.length > 0
      ? v.object({ ...entries, ...Object.fromEntries(strangers) }, 'is required')
      : known;
  });
}

/** Steps of `[count, value]`, in any order. */
export function ladder<T>(type: ValueType<T>, description: string) {
  const step = v.strictTuple([scalar(integer(0, 1e9)), scalar(type)], 'must be a pair, such as [10, 2]');
  const steps = v.array(step, 'must be a list of pairs, such as [[1, 1], [10, 2]]');
  return v.optional(
    v.pipe(
      steps,
      v.maxLength(MAX_STEPS, `has more than ${MAX_STEPS} steps; keep fewer`),
      v.description(description),
    ),
  );
}

/** The kind of value chooses the schema, so that a problem is told in the words of the one that was meant. */
export const scalarOrMapping = <A extends v.GenericSchema, B extends v.GenericSchema>(single: A, nested: B) =>
  chosenByValue(v.union([single, nested]), (value) => (isMapping(value) ? nested : single));

/** A mapping whose keys are the user's, as a `Map`. valibot's record would drop keys such as `constructor` in silence. */
export function dictionary<Value extends v.GenericSchema>(
  key: ValueType<string>,
  value: Value,
  wrongKind: string,
) {
  const map = v.map(scalar(key), value, wrongKind);
  const fromMapping = v.pipe(
    v.unknown(),
    v.transform((input) => (isMapping(input) ? new Map(Object.entries(input)) : input)),
    map,
  );
  return chosenByValue(v.record(v.string(), value), () => fromMapping) as unknown as typeof fromMapping;
}

/** `general` is what editors are shown: the JSON Schema is made by asking with no value. */
const chosenByValue = <Schema extends v.GenericSchema>(
  general: Schema,
  choose: (value: unknown) => v.GenericSchema,
) => v.lazy((value) => (value === undefined ? general : (choose(value) as Schema)));

/** As `mapping`, for the Go tools' files: they ignore an unknown key, so it only gets a warning. */
export function lenientMapping<const Entries extends v.ObjectEntries>(
  entries: Entries,
  warn: Warn,
  { anyCase = false } = {},
) {
  const keys = Object.keys(entries);
  const keepKnown = (value: unknown) => {
    if (!isMapping(value)) return value;
    const fields = Object.entries(value).flatMap(([typed, field]) => {
      const key = keys.find((known) =>
        anyCase ? known.toLowerCase() === typed.toLowerCase() : known === typed,
      );
      if (!key) warn(`the unknown key ${quote(typed)} is ignored; ${suggest(typed, keys)}`);
      // Go reads null as absent.
      return key && field !== null ? [[key, field]] : [];
    });
    return Object.fromEntries(fields);
  };
  return v.pipe(v.unknown(), v.transform(keepKnown), mapping(entries));
}

/** Checks a document against a schema, and reports each problem with the path to its key. */
export function validate<Schema extends v.GenericSchema>(
  schema: Schema,
  document: unknown,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, document);
  if (result.success) return result.output;
  const problems = result.issues.map(({ path = [], message }) => {
    const place = path
      .map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${clip(String(key), 64)}`))
      .join('');
    return place ? `${place.replace(/^\./, '')}: ${message}` : message;
  });
  throw new ConfigError(problems);
}

import * as v from 'valibot';
import { ConfigError, quote, suggest, type Warn } from './problems.ts';
import { boolean, type ValueType } from './values.ts';

const MAX_PROBLEMS = 20;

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

export function parseValue<T>(type: ValueType<T>, text: string): T {
  if (/\{\{\s*[^\s"{]/.test(text))
    throw new ConfigError('holds a {{ template }} that was not rendered; fill it in');
  return type.parse(text);
}

/** A mapping with these keys and no others. */
export function mapping<const Entries extends v.ObjectEntries>(entries: Entries) {
  const keys = Object.keys(entries);
  return v.strictObject(entries, ({ expected, input }) => {
    if (expected === 'never') return `is not a known key; ${suggest(String(input), keys)}`;
    return expected === 'Object' ? `must be a mapping with the keys ${keys.join(', ')}` : 'is required';
  });
}

/** As `mapping`, for the Go tools' files: they ignore an unknown key, so it only gets a warning. */
export function lenientMapping<const Entries extends v.ObjectEntries>(
  entries: Entries,
  warn: Warn,
  { anyCase = false } = {},
) {
  const keys = Object.keys(entries);
  const keepKnown = (value: unknown) => {
    if (!isMapping(value)) return value;
    const fields = Object.entries(value).flatMap(([typed, field], index) => {
      const key = keys.find((known) =>
        anyCase ? known.toLowerCase() === typed.toLowerCase() : known === typed,
      );
      if (!key && index < MAX_PROBLEMS)
        warn(`the unknown key ${quote(typed)} is ignored; ${suggest(typed, keys)}`);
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
  const problems = result.issues.slice(0, MAX_PROBLEMS).map(({ path = [], message }) => {
    const place = path
      .map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${String(key).slice(0, 64)}`))
      .join('');
    return place ? `${place.replace(/^\./, '')}: ${message}` : message;
  });
  throw new ConfigError(...problems);
}

export const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// Where the Go tools read JSON. YAML would take a slip such as `"max": 1,000` for a max of 1 and one more key.
import { messageOf } from '../../util/errors.ts';
import { clip } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';
import { withinLimits } from './limits.ts';

/** Gives what `parseDocument` would: scalars as their text, and `undefined` if there is nothing but comments. */
export function parseJson(text: string): unknown {
  const source = withoutComments(text);
  if (!source.trim()) return undefined;
  try {
    // The reviver recurses, so the depth is checked first.
    withinLimits(JSON.parse(source));
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    throw new ConfigError(
      `is not JSON: ${clip(messageOf(error), 200)}${templateHint(text) || '; mend it there'}`,
    );
  }
  const asText = (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' || typeof value === 'boolean' ? context?.source : value;
  return JSON.parse(source, asText) ?? undefined;
}

/** People leave a comma after the last item of a file that they edit, and it can mean nothing else. */
export const parseJsonFile = (text: string): unknown =>
  parseJson(
    withoutComments(text).replace(/"(?:[^"\\\n]|\\.)*"?|,(?=\s*[}\]])/g, (token) =>
      token === ',' ? ' ' : token,
    ),
  );

/** Whether a text that may also be YAML is meant as JSON: it opens with a brace and a quote, or is `{}`. */
export const looksLikeJson = (text: string): boolean => /^\s*\{\s*["}]/.test(withoutComments(text));

/** For a text that may be YAML, where `//` is a comment only if the whole is JSON. */
export const withoutJsonComments = (text: string): string =>
  /^\s*(\{|\/[/*])/.test(text) ? withoutComments(text) : text.replace(/^\uFEFF/, '');

/** Strings are matched only to be stepped over. Blanks take a comment's place, so that an error says where it is. */
const withoutComments = (text: string): string =>
  text.replace(/"(?:[^"\\\n]|\\.)*"?|^\uFEFF|(?<!\S)#.*|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, (token) =>
    token.startsWith('"') ? token : token.replace(/[^\n]/g, ' '),
  );

export const templateHint = (text: string): string =>
  /\{\{/.test(text) ? '; it holds a {{ template }} that was not rendered' : '';

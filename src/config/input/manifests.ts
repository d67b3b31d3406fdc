import { createReadStream } from 'node:fs';
import { codeOf } from '../../util/errors.ts';
import { isMapping } from '../../util/mapping.ts';
import { decodeText } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';
import { parseDocuments } from './document.ts';

/** Together these keep the worst input within 1 GiB of memory. */
const MAX_MEBIBYTES = 64;
const MAX_VALUES = { YAML: 1_200_000, JSON: 5_000_000 };
const MAX_YAML_LINES = 2_000_000;
const MAX_DEPTH = 100;
const SPLIT_IT = 'give only the workloads and ConfigMaps, or several smaller files';

/** A Kubernetes object from a manifest. Nothing about its shape can be taken for granted. */
export type ManifestObject = Record<string, unknown>;

/** All of a file, a pipe, or for `-` standard input. Only a command that reads its input once can wait for that. */
export async function readInput(path: string, ifTooLarge = SPLIT_IT): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      bytes += chunk.length;
      if (bytes > MAX_MEBIBYTES * 2 ** 20)
        throw new ConfigError(`is larger than the limit of ${MAX_MEBIBYTES} MiB; ${ifTooLarge}`);
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    throw new ConfigError(
      codeOf(error) === 'ENOENT'
        ? 'is missing; check its path'
        : `cannot be read (${codeOf(error)}); check its path and mode`,
    );
  }
  return decodeText(Buffer.concat(chunks));
}

export const nameOfInput = (path: string): string => (path === '-' ? 'standard input' : path);

/** The objects of multi-document YAML or of JSON, with lists such as `kubectl get` prints taken apart. */
export const objectsIn = (text: string): ManifestObject[] =>
  documentsIn(text)
    .flatMap((document) =>
      isMapping(document) && Array.isArray(document.items) ? document.items : [document],
    )
    .filter(isMapping);

/** As kubectl reads: JSON objects one after another, or else YAML. The later of two equal keys wins. */
function documentsIn(text: string): unknown[] {
  const opensAsJson = /^\s*\{/.test(text);
  refuseTooManyValues(text, opensAsJson ? 'JSON' : 'YAML');
  try {
    if (opensAsJson) return splitJson(text).map((one) => JSON.parse(one));
  } catch {
    // YAML may open with a brace too.
    refuseTooManyValues(text, 'YAML');
  }
  return parseDocuments(text, { maxDepth: MAX_DEPTH, lastKeyWins: true });
}

/** Each key or item takes one of these marks, and counting them is far quicker than parsing. */
function refuseTooManyValues(text: string, format: keyof typeof MAX_VALUES): void {
  const refusePast = (most: number, mark: RegExp, what: string) => {
    for (let marks = 0; mark.test(text); marks++)
      if (marks === most)
        throw new ConfigError(`holds more than the limit of ${most} ${what} of ${format}; ${SPLIT_IT}`);
  };
  refusePast(
    MAX_VALUES[format],
    format === 'JSON' ? /[,[{]/g : /[:?-](?=[\s",\]}])|[,[{]/g,
    'keys and items',
  );
  if (format === 'YAML') refusePast(MAX_YAML_LINES, /\r\n?|\n/g, 'lines');
}

function splitJson(text: string): string[] {
  const objects: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g)) {
    if (token === '{') depth++;
    if (token !== '}' || --depth > 0) continue;
    objects.push(text.slice(start, index + 1));
    start = index + 1;
  }
  return text.slice(start).trim() ? [...objects, text.slice(start)] : objects;
}

/** The mapping at a path of keys, or an empty one. */
export const mappingAt = (value: unknown, ...path: string[]): ManifestObject => {
  const found = path.reduce((parent, key) => (isMapping(parent) ? parent[key] : undefined), value);
  return isMapping(found) ? found : {};
};

export const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? value : undefined;

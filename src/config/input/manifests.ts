import { createReadStream } from 'node:fs';
import { codeOf } from '../../util/errors.ts';
import { isMapping } from '../../util/mapping.ts';
import { decodeText } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';
import { parseDocuments } from './document.ts';

const MAX_MEBIBYTES = 256;
const MAX_DEPTH = 100;

/** A Kubernetes object from a manifest. Nothing about its shape can be taken for granted. */
export type ManifestObject = Record<string, unknown>;

/** All of a file, a pipe, or for `-` standard input. Only a command that reads its input once can wait for that. */
export async function readInput(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      bytes += chunk.length;
      if (bytes > MAX_MEBIBYTES * 2 ** 20)
        throw new ConfigError(`is larger than the limit of ${MAX_MEBIBYTES} MiB; is it the right file?`);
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

function documentsIn(text: string): unknown[] {
  try {
    // A dump in JSON is read many times faster this way.
    return [JSON.parse(text)];
  } catch {
    return parseDocuments(text, MAX_DEPTH);
  }
}

/** The mapping at a path of keys, or an empty one. */
export const mappingAt = (value: unknown, ...path: string[]): ManifestObject => {
  const found = path.reduce((parent, key) => (isMapping(parent) ? parent[key] : undefined), value);
  return isMapping(found) ? found : {};
};

export const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? value : undefined;

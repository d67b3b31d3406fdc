import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { codeOf } from '../util/errors.ts';
import { ConfigError } from './problems.ts';

/** A ConfigMap holds no more. */
const MAX_BYTES = 2 ** 20;

/**
 * The text of a file, or `undefined` if there is none. It opens the path anew each time, so it
 * follows the symlink swap by which a mounted ConfigMap changes.
 */
export function readConfigFile(path: string): string | undefined {
  let descriptor: number | undefined;
  try {
    // Without O_NONBLOCK a named pipe would hang the process.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) throw new ConfigError('is not a regular file');
    if (stats.size > MAX_BYTES)
      throw new ConfigError('is larger than the limit of 1 MiB; is it the right file?');
    return decode(readFileSync(descriptor));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error instanceof ConfigError
      ? error
      : new ConfigError(`cannot be read (${codeOf(error)}); check its path and mode`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Windows tools save UTF-16, and say so with a byte-order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  if (mark !== 'fffe' && mark !== 'feff') return bytes.toString();
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-16be').decode(bytes);
}

import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { codeOf } from '../../util/errors.ts';
import { decodeText } from '../../util/text.ts';
import { ConfigError } from '../problems.ts';

/** A ConfigMap holds no more. */
export const MAX_CONFIG_BYTES = 2 ** 20;
export const TOO_LARGE = 'is larger than the limit of 1 MiB; is it the right file?';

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
    if (!stats.isFile())
      throw new ConfigError('is not a regular file, which a running nanny needs in order to reload it');
    if (stats.size > MAX_CONFIG_BYTES) throw new ConfigError(TOO_LARGE);
    return decodeText(readFileSync(descriptor));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error instanceof ConfigError
      ? error
      : new ConfigError(`cannot be read (${codeOf(error)}); check its path and mode`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

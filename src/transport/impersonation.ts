import { printable, quote } from '../util/text.ts';
import type { Identity } from './endpoint.ts';
import { CredentialsError } from './failure.ts';

export interface Impersonation {
  user: string | undefined;
  groups: readonly string[];
  uid?: string | undefined;
  extra?: Record<string, string[]> | undefined;
}

export function impersonationHeaders({ user, uid, groups, extra = {} }: Impersonation): Identity['headers'] {
  const pairs = [
    ['impersonate-user', user],
    ['impersonate-uid', uid],
    ...groups.map((group) => ['impersonate-group', group]),
    ...Object.entries(extra).flatMap(([key, values]) =>
      values.map((value) => [`impersonate-extra-${encodeURIComponent(key.toWellFormed())}`, value]),
    ),
  ];
  return Object.fromEntries(
    pairs.flatMap(([name = '', value], index) => {
      if (value && printable(value) !== value)
        throw new CredentialsError(`cannot impersonate ${quote(value)}, which has a control character`);
      // A header is bytes, and the server reads them as UTF-8.
      return value ? [[nthSpelling(name, index), Buffer.from(value).toString('latin1')]] : [];
    }),
  );
}

/**
 * Over HTTP/2 undici joins the values of a repeated header with commas, which the server would take
 * for one group. Names that differ in letter case stay apart, and are lowered on the wire.
 */
function nthSpelling(name: string, n: number): string {
  let bit = 0;
  return name.replace(/[a-z]/g, (letter) => (bit < 31 && (n >> bit++) & 1 ? letter.toUpperCase() : letter));
}

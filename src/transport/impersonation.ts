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
  const headers: [string, readonly (string | undefined)[]][] = [
    ['impersonate-user', [user]],
    ['impersonate-uid', [uid]],
    ['impersonate-group', groups],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [
      `impersonate-extra-${encodeURIComponent(key.toWellFormed())}`,
      values,
    ]),
  ];
  return Object.fromEntries(
    headers
      .map(
        ([name, values]) => [name, values.flatMap((value) => (value ? asHeaderValue(value) : []))] as const,
      )
      .filter(([, values]) => values.length > 0),
  );
}

function asHeaderValue(text: string): string {
  if (printable(text) !== text)
    throw new CredentialsError(`cannot impersonate ${quote(text)}, which has a control character`);
  // A header is bytes, and the server reads them as UTF-8.
  return Buffer.from(text).toString('latin1');
}

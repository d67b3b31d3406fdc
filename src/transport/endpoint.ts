import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { codeOf } from '../util/errors.ts';
import { CredentialsError } from './failure.ts';

export interface Identity {
  headers: Record<string, string | string[]>;
  /** PEM text. */
  cert?: string | undefined;
  key?: string | undefined;
}

export interface ProxyRoute {
  url: URL;
  /** What to trust, as PEM text, if the proxy itself speaks TLS. */
  ca(): string;
  /** Turns a socket to the proxy into a socket to the server. */
  openTunnel(socket: Socket, signal: AbortSignal): Promise<void>;
}

/** An API server, and how to be known to it. */
export interface Endpoint {
  /** May carry a path prefix, as behind Rancher. */
  server: URL;
  /** The namespace of the service account or the kubeconfig context. */
  namespace?: string | undefined;
  tlsServerName?: string | undefined;
  skipTlsVerify?: boolean | undefined;
  proxy?: ProxyRoute | undefined;
  /** For every request, such as those that impersonate a user. */
  headers?: Identity['headers'];
  /** What to trust, as PEM text. It is asked before every dial. */
  ca(): string;
  /** Asked before every request. With `rejected`, after a 401, nothing cached may be used. */
  identify(rejected: boolean): Promise<Identity>;
}

/**
 * Returns a reader of the file's present text. A small read is cheaper than a cache is to get right.
 * A file that is missing or empty halfway through its rotation yields the text before.
 */
export function rotatingFile(path: string, purpose: string): () => string {
  let last = '';
  return () => {
    let problem = 'it is empty';
    try {
      last = readFileSync(path, 'utf8').trim() || last;
    } catch (error) {
      problem = codeOf(error) ?? 'unknown error';
    }
    if (!last) throw new CredentialsError(`cannot read the ${purpose} from ${path}: ${problem}`);
    return last;
  };
}

export function tokenFile(path: string, purpose: string): Endpoint['identify'] {
  const read = rotatingFile(path, purpose);
  // A thousand watches would otherwise hold a copy of the token each.
  let last: { token: string; identity: Identity } | undefined;
  return async () => {
    const token = read();
    if (last?.token !== token) last = { token, identity: { headers: bearer(token) } };
    return last.identity;
  };
}

export function bearer(token: string): Identity['headers'] {
  if (!/^[\x21-\x7e]+$/.test(token)) {
    throw new CredentialsError('the token holds spaces or other characters that no token has; replace it');
  }
  return { authorization: `Bearer ${token}` };
}

export const basicAuthorization = (username: string, password: string): string =>
  `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;

/** The host and port to dial; an IPv6 address comes without its brackets. */
export function addressOf(url: URL): { host: string; port: number } {
  const defaultPort = { 'https:': 443, 'http:': 80 }[url.protocol] ?? 1080;
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port) || defaultPort };
}

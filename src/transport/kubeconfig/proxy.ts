import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { messageOf } from '../../util/errors.ts';
import { unlessAborted } from '../../util/wait.ts';
import { clientOn } from '../client.ts';
import { addressOf, basicAuthorization, type ProxyRoute } from '../endpoint.ts';
import { CredentialsError } from '../failure.ts';

export function proxyRoute(
  text: string,
  server: URL,
  ca: () => string,
  invalid = (problem: string): Error =>
    new CredentialsError(`the proxy that the environment names ${problem}; mend HTTPS_PROXY`),
): ProxyRoute {
  const url = URL.parse(text);
  if (!url || !/^(https?|socks5h?):$/.test(url.protocol))
    throw invalid('is not an http, https or socks5 URL');
  return { url, ca, openTunnel: (socket, signal) => openTunnel(socket, url, server, signal) };
}

function openTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const login = {
    username: percentDecode(proxy.username),
    password: percentDecode(proxy.password),
  };
  const handshake = proxy.protocol.startsWith('socks') ? socks5 : httpConnect;
  return unlessAborted(handshake(socket, server, login), signal);
}

interface Login {
  username: string;
  password: string;
}

function httpConnect(socket: Socket, server: URL, { username, password }: Login): Promise<void> {
  const authority = `${server.hostname}:${addressOf(server).port}`;
  const headers = {
    host: authority,
    ...(username && { 'proxy-authorization': basicAuthorization(username, password) }),
  };
  return new Promise((resolve, reject) =>
    clientOn(socket, `http://${authority}`).dispatch(
      { method: 'CONNECT', path: authority, headers },
      {
        onRequestStart() {},
        onRequestUpgrade: (_, status) =>
          status >= 200 && status < 300
            ? resolve()
            : reject(new Error(`the proxy answered CONNECT with ${status}`)),
        onResponseError: (_, error) =>
          reject(new Error(`the proxy did not answer CONNECT: ${error.message}`)),
      },
    ),
  );
}

/** The proxy resolves the server's name. */
async function socks5(socket: Socket, server: URL, { username, password }: Login): Promise<void> {
  const { SocksClient } = (await import('socks')).default;
  const proxy = {
    type: 5,
    host: socket.remoteAddress ?? '',
    port: socket.remotePort ?? 0,
    userId: username,
    password,
  } as const;
  // The library's errors carry its options, the password among them, so only the message is kept.
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy,
    destination: addressOf(server),
  }).catch((error) => {
    throw new Error(messageOf(error));
  });
}

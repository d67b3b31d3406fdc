import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { messageOf } from '../../util/errors.ts';
import { unlessAborted } from '../../util/wait.ts';
import { addressOf, basicAuthorization } from '../endpoint.ts';

const MAX_HEAD_BYTES = 16_384;

/** Turns a socket to a proxy into a socket to the server. */
export function openTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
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

async function httpConnect(socket: Socket, server: URL, { username, password }: Login): Promise<void> {
  const authority = `${server.hostname}:${addressOf(server).port}`;
  const authorization = username ? `Proxy-Authorization: ${basicAuthorization(username, password)}\r\n` : '';
  socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${authorization}\r\n`);
  let head = '';
  while (!head.endsWith('\r\n\r\n') && head.length < MAX_HEAD_BYTES)
    head += (await readByte(socket)).toString('latin1');
  const status = /^HTTP\/1\.[01] (\d{3})/.exec(head)?.[1];
  if (!status?.startsWith('2'))
    throw new Error(`the proxy answered CONNECT with ${status ?? 'something other than HTTP'}`);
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

/** Takes one byte, and so leaves what follows for TLS. */
function readByte(socket: Socket): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const attempt = () => {
      const bytes: Buffer | null = socket.read(1);
      if (!bytes && !socket.closed) return;
      socket.off('readable', attempt).off('close', attempt);
      if (bytes) resolve(bytes);
      else reject(socket.errored ?? new Error('the proxy closed the connection'));
    };
    socket.on('readable', attempt).on('close', attempt);
    attempt();
  });
}

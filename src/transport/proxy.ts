import type { Socket } from 'node:net';
import { unlessAborted } from '../util/wait.ts';
import { addressOf, basicAuthorization } from './endpoint.ts';

const MAX_HEAD_BYTES = 16_384;

/** Turns a socket to a proxy into a socket to the server. */
export function openTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const login = {
    username: decodeURIComponent(proxy.username),
    password: decodeURIComponent(proxy.password),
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
    head += (await read(socket, 1)).toString('latin1');
  const status = /^HTTP\/1\.[01] (\d{3})/.exec(head)?.[1];
  if (!status?.startsWith('2'))
    throw new Error(`the proxy answered CONNECT with ${status ?? 'something other than HTTP'}`);
}

/** RFC 1928, with the login of RFC 1929. The proxy resolves the server's name. */
async function socks5(socket: Socket, server: URL, { username, password }: Login): Promise<void> {
  const [VERSION, NO_LOGIN, PASSWORD, CONNECT, IPV4, NAME] = [5, 0, 2, 1, 1, 3];
  const counted = (text: string) => [Buffer.byteLength(text), ...Buffer.from(text)];
  const ask = async (message: number[]) => {
    socket.write(Buffer.from(message));
    return (await read(socket, 2)).readUInt8(1);
  };

  const method = await ask(username ? [VERSION, 2, NO_LOGIN, PASSWORD] : [VERSION, 1, NO_LOGIN]);
  const admitted =
    method === NO_LOGIN ||
    (method === PASSWORD && (await ask([1, ...counted(username), ...counted(password)])) === 0);
  if (!admitted) throw new Error('the proxy refused the login');

  const { host, port } = addressOf(server);
  const reply = await ask([VERSION, CONNECT, 0, NAME, ...counted(host), port >> 8, port & 0xff]);
  if (reply !== 0) throw new Error(`the proxy refused the connection (SOCKS reply ${reply})`);
  const addressType = (await read(socket, 2)).readUInt8(1);
  const addressBytes =
    addressType === NAME ? (await read(socket, 1)).readUInt8() : addressType === IPV4 ? 4 : 16;
  await read(socket, addressBytes + 2);
}

/** Takes exactly `length` bytes, and leaves what follows for TLS. */
function read(socket: Socket, length: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const attempt = () => {
      const bytes: Buffer | null = socket.read(length);
      if (!bytes && !socket.closed) return;
      socket.off('readable', attempt).off('close', attempt);
      if (bytes?.length === length) resolve(bytes);
      else reject(socket.errored ?? new Error('the proxy closed the connection'));
    };
    socket.on('readable', attempt).on('close', attempt);
    attempt();
  });
}

import { once } from 'node:events';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as connectTls, type PeerCertificate } from 'node:tls';
import { messageOf } from '../util/errors.ts';
import { addressOf, type Endpoint, type Identity } from './endpoint.ts';
import { TransportError } from './failure.ts';

export interface Link {
  /** What HTTP is spoken over. */
  socket: Socket;
  /** The TCP socket beneath it; destroying this one ends everything, whatever state TLS is in. */
  tcp: Socket;
}

/** Kept by the kernel, so an idle connection stays in NAT tables at no cost to this process. */
const TCP_KEEPALIVE_MS = 30_000;

/** Connects, through a proxy if there is one, and shakes hands, all within one deadline. */
export async function dial(endpoint: Endpoint, identity: Identity, timeoutMs: number): Promise<Link> {
  const { server, proxy } = endpoint;
  const ca = server.protocol === 'https:' ? endpoint.ca() : undefined;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timeoutMs);
  const { signal } = deadline;
  const tcp = connectTcp({
    ...addressOf(proxy?.url ?? server),
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: TCP_KEEPALIVE_MS,
  }).on('error', ignore);

  try {
    await once(tcp, 'connect', { signal });
    let socket = tcp;
    if (proxy?.url.protocol === 'https:')
      socket = await secure(socket, addressOf(proxy.url).host, { ca: proxy.ca() }, signal);
    await proxy?.openTunnel(socket, signal);
    if (server.protocol === 'https:') {
      const { cert, key } = identity;
      const options = {
        ca,
        cert,
        key,
        rejectUnauthorized: !endpoint.skipTlsVerify,
        ALPNProtocols: ['h2', 'http/1.1'],
      };
      socket = await secure(socket, endpoint.tlsServerName ?? addressOf(server).host, options, signal);
    }
    return { socket, tcp };
  } catch (cause) {
    tcp.destroy();
    const problem = signal.aborted ? `no handshake within ${timeoutMs / 1000}s` : messageOf(cause);
    const route = proxy ? ` through the proxy ${proxy.url.host}` : '';
    throw new TransportError('dial', `cannot connect to ${server.origin}${route}: ${problem}`, {
      cause,
      unsent: true,
    });
  } finally {
    clearTimeout(timer);
  }
}

async function secure(socket: Socket, name: string, options: object, signal: AbortSignal): Promise<Socket> {
  const secured = connectTls({
    ...options,
    socket,
    servername: isIP(name) ? undefined : name,
    // Go trusts any certificate in its pool, where Node would insist on a self-signed root.
    allowPartialTrustChain: true,
    checkServerIdentity: (_, certificate) => checkName(name, certificate),
  }).on('error', ignore);
  await once(secured, 'secureConnect', { signal });
  return secured;
}

/** Some releases of Node refuse a certificate for an IPv6 address that it does name (nodejs/node#64144). */
function checkName(name: string, certificate: PeerCertificate): Error | undefined {
  if (isIP(name) !== 6) return checkServerIdentity(name, certificate);
  const { X509Certificate } = process.getBuiltinModule('node:crypto');
  const isNamed = new X509Certificate(certificate.raw).checkIP(name) !== undefined;
  return isNamed ? undefined : new Error(`${name} is not among the certificate's altnames`);
}

/** Errors reach whoever is waiting; this keeps one that comes between two waits from ending the process. */
function ignore(): void {}

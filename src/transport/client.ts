// How the nanny uses undici, and the places where undici's own ways do not suit the API server.
import { subscribe } from 'node:diagnostics_channel';
import type { ClientHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import Client from 'undici/lib/dispatcher/client.js';
import type { Identity } from './endpoint.ts';

export const MAX_STREAMS = 250;
const NEVER_MS = 2 ** 31 - 1;
/** HTTP/2's own default. undici's is eight times that, and all of it may have to be held in memory. */
const WINDOW_BYTES = 65_535;

/**
 * A Client for one socket that is already open. It may neither dial again nor keep time, because it would
 * hold on to a dead session, and leave new requests waiting behind a watch. The agent sees to both.
 */
export function clientOn(socket: Socket, origin: string): Client {
  let given = false;
  const client: Client = new Client(origin, {
    // undici sends nothing on a socket that it is given before this returns.
    connect: (_, done) =>
      queueMicrotask(() => {
        const usable = !given && !socket.destroyed;
        given = true;
        if (usable) return done(null, socket);
        // After some errors undici would ask again at once, and for ever.
        const error = socket.errored ?? new Error('the server closed it');
        client.destroy(error, () => {});
        done(error, null);
      }),
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveTimeout: NEVER_MS,
    keepAliveMaxTimeout: NEVER_MS,
    initialWindowSize: WINDOW_BYTES,
    h2Options: { pingInterval: 0, maxConcurrentStreams: MAX_STREAMS, connectionWindowSize: WINDOW_BYTES },
  });
  return client;
}

let receiver: ((stream: ClientHttp2Stream) => void) | undefined;

subscribe('http2.client.stream.created', (message) => {
  receiver?.((message as { stream: ClientHttp2Stream }).stream);
  receiver = undefined;
});

/**
 * Hands over the HTTP/2 stream that undici opens straight after `onRequestStart`, which is where to call this.
 * undici shows neither the stream, which tells a cancelled body from a whole one, nor its session, which can PING.
 */
export function onNextStream(receive: (stream: ClientHttp2Stream) => void): void {
  receiver = receive;
}

/**
 * Over HTTP/2, undici joins the values of one name with commas, and the API server would then impersonate a
 * single group called "a, b". Names that differ in letter case stay apart, and are the same on the wire.
 */
export const headerLines = (headers: Identity['headers']): string[] =>
  Object.entries(headers).flatMap(([name, values]) =>
    typeof values === 'string'
      ? [name, values]
      : values.flatMap((value, index) => [nthSpelling(name, index), value]),
  );

function nthSpelling(name: string, index: number): string {
  let bit = 0;
  return name.replace(/[a-z]/g, (letter) =>
    Math.floor(index / 2 ** bit++) % 2 ? letter.toUpperCase() : letter,
  );
}

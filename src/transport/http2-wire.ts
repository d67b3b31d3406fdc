import { type ClientHttp2Session, connect, constants } from 'node:http2';
import type { Socket } from 'node:net';
import type { Exchange } from './exchange.ts';
import { connectionLost, type DiscardCause, kindOfLoss, TransportError } from './failure.ts';
import type { Outgoing, Wire } from './wire.ts';

/** The first holds until the server has stated its own limit. */
const STREAMS = { assumed: 100, most: 250 };

const goneAway = () =>
  new TransportError('goaway', 'the connection was lost: the server sent a GOAWAY', { unsent: true });

export class Http2Wire implements Wire {
  readonly protocol = 'HTTP/2';
  capacity = STREAMS.assumed;
  readonly #session: ClientHttp2Session;
  /** From a GOAWAY: the server has seen no later stream. */
  #lastStreamId: number | undefined;

  /** `onEnding` is called as soon as it can take no more requests. */
  constructor(server: URL, socket: Socket, onEnding: (cause: DiscardCause) => void) {
    this.#session = connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false },
    })
      .on('remoteSettings', ({ maxConcurrentStreams = STREAMS.most }) => {
        this.capacity = Math.min(maxConcurrentStreams, STREAMS.most);
      })
      .on('goaway', (_code, lastStreamId) => {
        this.#lastStreamId = lastStreamId;
        onEnding('goaway');
      })
      .on('error', (error) => onEnding(kindOfLoss(error)));
  }

  send<T>({ method, path, headers, body }: Outgoing, exchange: Exchange<T>): void {
    const session = this.#session;
    if (session.closed || session.destroyed) {
      exchange.lose(connectionLost(undefined, { unsent: true }));
      return;
    }
    const stream = session.request(
      { ':method': method, ':path': path, ...headers },
      { endStream: body === undefined },
    );
    const lose = (error?: Error) => {
      const disowned = (stream.id ?? 0) > (this.#lastStreamId ?? Number.POSITIVE_INFINITY);
      const unsent = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      exchange.lose(disowned ? goneAway() : connectionLost(error, { unsent }));
    };
    exchange.attach(stream);
    stream
      .on('response', (answer) => exchange.begin(answer[':status'] ?? 0, answer, stream))
      // Node also ends a stream that was cancelled, or whose session is gone.
      .on('end', () => (stream.destroyed || stream.rstCode ? lose() : exchange.end()))
      .on('error', lose)
      .on('close', () => {
        if (exchange.awaitsServer) lose();
        // Only a full collection frees a stream, and its listeners would keep the whole answer until then.
        stream.removeAllListeners();
      });
    if (body !== undefined) stream.end(body);
  }

  ping(onAnswer: () => void): void {
    // A session that is draining after a GOAWAY cannot ping, so there only the answer itself counts.
    if (this.#session.closed || this.#session.destroyed) return;
    this.#session.ping((error) => error || onAnswer());
  }
}

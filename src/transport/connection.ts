import { type ClientHttp2Stream, constants, type Http2Session } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import type { Dispatcher } from 'undici';
import type { BodyReader } from './body.ts';
import { clientOn, headerLines, MAX_STREAMS, onNextStream } from './client.ts';
import type { Link } from './dial.ts';
import type { Identity } from './endpoint.ts';
import { Exchange } from './exchange.ts';
import { connectionLost, type DiscardCause, kindOfLoss, TransportError } from './failure.ts';
import { type ProbeTimes, probeLiveness } from './liveness.ts';

export interface Sending<T> {
  method: string;
  path: string;
  headers: Identity['headers'];
  body: string | undefined;
  openReader: () => BodyReader<T>;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  /** Whether giving it up once it has begun is routine, as for a watch, and so says nothing of the connection. */
  endless: boolean;
}

/** How many streams a server is taken to allow until it has said. */
const ASSUMED_STREAMS = 100;

/** One socket and its undici Client, with one life: in use, then retired (it takes nothing new), then destroyed. */
export class Connection {
  readonly protocol: 'HTTP/2' | 'HTTP/1.1';
  readonly #link: Link;
  readonly #client: Dispatcher;
  readonly #probeTimes: ProbeTimes;
  readonly #onRetire: (cause: DiscardCause) => void;
  readonly #exchanges = new Set<Pick<Exchange<unknown>, 'lose'>>();
  #capacity: number;
  #session: Http2Session | undefined;
  /** From a GOAWAY: the server has seen no later stream. */
  #lastStreamId = Number.POSITIVE_INFINITY;
  #retired = false;
  #stopProbing: (() => void) | undefined;
  #used = false;

  constructor(server: URL, link: Link, probeTimes: ProbeTimes, onRetire: (cause: DiscardCause) => void) {
    const { socket } = link;
    this.protocol = (socket as TLSSocket).alpnProtocol === 'h2' ? 'HTTP/2' : 'HTTP/1.1';
    this.#capacity = this.protocol === 'HTTP/2' ? ASSUMED_STREAMS : 1;
    this.#link = link;
    this.#client = clientOn(socket, server.origin);
    this.#probeTimes = probeTimes;
    this.#onRetire = onRetire;
    socket.on('close', () => {
      this.retire(kindOfLoss(socket.errored));
      // undici reports first, as it may know more. Nothing may wait for ever if it does not.
      setImmediate(() => this.#drop(connectionLost(socket.errored ?? undefined)));
    });
  }

  get available(): boolean {
    return !this.#retired && !this.#link.socket.destroyed && this.#exchanges.size < this.#capacity;
  }

  get retired(): boolean {
    return this.#retired;
  }

  get idle(): boolean {
    return this.#exchanges.size === 0;
  }

  get used(): boolean {
    return this.#used;
  }

  async send<T>(sending: Sending<T>): Promise<T> {
    const { openReader, timeoutMs, signal, endless } = sending;
    signal?.throwIfAborted();
    const exchange = new Exchange(openReader);
    const abort = () => {
      // Whoever gave up may have been waiting on a dead connection.
      if (!(endless && exchange.begun)) this.retire('finished');
      exchange.fail(signal?.reason);
    };
    const deadline = setTimeout(() => {
      exchange.fail(new TransportError('deadline', `no whole answer within ${timeoutMs / 1000}s`));
    }, timeoutMs);
    signal?.addEventListener('abort', abort);
    this.#used = true;
    this.#exchanges.add(exchange);
    try {
      this.#dispatch(sending, exchange);
      return await exchange.result;
    } catch (error) {
      if (error instanceof TransportError) this.retire(error.kind);
      throw error;
    } finally {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', abort);
      this.#exchanges.delete(exchange);
      this.#windDown();
    }
  }

  /** Takes no more requests, and closes once those under way have ended. */
  retire(cause: DiscardCause): void {
    if (this.#retired) return;
    this.#retired = true;
    this.#onRetire(cause);
    this.#windDown();
  }

  #dispatch<T>({ method, path, headers, body }: Sending<T>, exchange: Exchange<T>): void {
    let started = false;
    let stream: ClientHttp2Stream | undefined;
    const lose = (error?: Error) => {
      const disowned = (stream?.id ?? 0) > this.#lastStreamId;
      const unsent = !started || stream?.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      exchange.lose(disowned ? goneAway() : connectionLost(error, { unsent }));
    };
    this.#client.dispatch(
      { method, path, headers: headerLines(headers), body: body ?? null },
      {
        onRequestStart: (controller) => {
          started = true;
          exchange.attach(controller);
          if (this.protocol === 'HTTP/2')
            onNextStream((opened) => {
              stream = opened;
              if (opened.session) this.#follow(opened.session);
            });
        },
        onResponseStart: (_, status, answer) => status >= 200 && exchange.begin(status, answer),
        onResponseData: (_, chunk) => exchange.receive(chunk),
        // undici also ends a body whose stream was cancelled, or whose session is gone.
        onResponseEnd: () => (stream?.destroyed || stream?.rstCode ? lose() : exchange.end()),
        onResponseError: (_, error) => lose(error),
      },
    );
  }

  /** Called with each HTTP/2 request. HTTP/1.1 has no PING, and so only deadlines. */
  #follow(session: Http2Session): void {
    if (!this.idle) this.#stopProbing ??= this.#startProbing(session);
    this.#session ??= session
      .on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }) => {
        this.#capacity = Math.min(maxConcurrentStreams, MAX_STREAMS);
      })
      // Before undici's own listener, which fails the requests that the server has not seen.
      .prependListener('goaway', (_code, lastStreamId) => {
        this.#lastStreamId = lastStreamId;
        this.retire('goaway');
      })
      .on('error', (error) => this.retire(kindOfLoss(error)));
  }

  #startProbing(session: Http2Session): () => void {
    const ping = (onAnswer: () => void) => {
      // A session that is draining after a GOAWAY cannot ping, so there only the answer itself counts.
      if (!session.closed && !session.destroyed) session.ping((error) => error || onAnswer());
    };
    return probeLiveness(this.#link.socket, ping, this.#probeTimes, () => {
      this.retire('ping');
      this.#drop(new TransportError('ping', 'the connection went silent and answers no PING'));
    });
  }

  #drop(error: Error): void {
    for (const exchange of this.#exchanges) exchange.lose(error);
  }

  #windDown(): void {
    if (!this.idle) return;
    this.#stopProbing?.();
    this.#stopProbing = undefined;
    if (!this.#retired) return;
    // A graceful close would wait for a server that may be dead.
    setImmediate(() => {
      this.#link.socket.destroy();
      this.#link.tcp.destroy();
    });
  }
}

const goneAway = () =>
  new TransportError('goaway', 'the connection was lost: the server sent a GOAWAY', { unsent: true });

import type { ClientHttp2Session } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import type { Dispatcher } from 'undici';
import symbols from 'undici/lib/core/symbols.js';
import Client from 'undici/lib/dispatcher/client.js';
import { codeOf, messageOf } from '../util/errors.ts';
import type { BodyReader } from './body.ts';
import type { Link } from './dial.ts';
import { Exchange } from './exchange.ts';
import { type DiscardCause, TransportError } from './failure.ts';
import { type ProbeTimes, probeLiveness } from './liveness.ts';

export interface Sending<T> {
  options: Dispatcher.DispatchOptions;
  openReader: () => BodyReader<T>;
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

const NEVER_MS = 2 ** 31 - 1;
const REFUSED_STREAM = 7;

/** undici asked for a second socket, which it does only for requests that the server has not seen. */
class Redial extends Error {}

/**
 * One socket and the undici Client that speaks over it. The Client can never dial again, so a
 * connection has one life: in use, then retired (it takes nothing new), then destroyed.
 */
export class Connection {
  readonly protocol: 'HTTP/2' | 'HTTP/1.1';
  readonly #link: Link;
  readonly #client: Client;
  readonly #probeTimes: ProbeTimes;
  readonly #onRetire: (cause: DiscardCause) => void;
  readonly #exchanges = new Set<Pick<Exchange<unknown>, 'disconnect'>>();
  #retiredFor: DiscardCause | undefined;
  #stopProbing: (() => void) | undefined;
  #used = false;

  constructor(origin: string, link: Link, probeTimes: ProbeTimes, onRetire: (cause: DiscardCause) => void) {
    this.protocol = (link.socket as TLSSocket).alpnProtocol === 'h2' ? 'HTTP/2' : 'HTTP/1.1';
    this.#link = link;
    this.#probeTimes = probeTimes;
    this.#onRetire = onRetire;

    let handedOver = false;
    this.#client = new Client(origin, {
      connect: (_options, callback) => {
        const fresh = !handedOver && !link.socket.destroyed;
        handedOver = true;
        queueMicrotask(() =>
          fresh ? callback(null, link.socket) : callback(new Redial('the connection is gone'), null),
        );
      },
      // Deadlines and PINGs are ours, and a quiet connection is kept for the next poll.
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: NEVER_MS,
      keepAliveMaxTimeout: NEVER_MS,
      h2Options: { pingInterval: 0 },
    });
    this.#client.on('disconnect', (_origin, _targets, error) => this.retire(causeOf(error)));
    link.socket.on('close', () => {
      const error = link.socket.errored ?? new Error('the server closed the connection');
      this.retire(causeOf(error));
      // undici reports first, as it may know more. After a GOAWAY it can fail to report at all.
      setImmediate(() => this.#drop(error));
    });
  }

  /** HTTP/1.1 carries one request at a time. */
  get available(): boolean {
    return !this.#retiredFor && (this.protocol === 'HTTP/2' || this.#exchanges.size === 0);
  }

  /** False if this version of undici hides the HTTP/2 session, so that no PING can be sent. Only a used connection knows. */
  get canPing(): boolean {
    return (
      this.protocol === 'HTTP/1.1' ||
      Object.getOwnPropertySymbols(this.#link.socket).includes(symbols.kHTTP2Session)
    );
  }

  get used(): boolean {
    return this.#used;
  }

  async send<T>({ options, openReader, timeoutMs, signal }: Sending<T>): Promise<T> {
    signal?.throwIfAborted();
    const exchange = new Exchange(openReader, (error, started) => this.#explain(error, started));
    const abort = () => {
      // Whoever gave up may have been waiting on a dead connection.
      this.retire('finished');
      exchange.fail(signal?.reason);
    };
    const deadline = setTimeout(() => {
      exchange.fail(new TransportError('deadline', `no whole answer within ${timeoutMs / 1000}s`));
    }, timeoutMs);
    signal?.addEventListener('abort', abort);
    this.#used = true;
    this.#exchanges.add(exchange);
    try {
      this.#client.dispatch(options, exchange);
      if (!this.#stopProbing) queueMicrotask(() => this.#startProbing());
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
    if (this.#retiredFor) return;
    this.#retiredFor = cause;
    this.#onRetire(cause);
    this.#windDown();
  }

  #startProbing(): void {
    const session: ClientHttp2Session | undefined = Reflect.get(this.#link.socket, symbols.kHTTP2Session);
    if (!session || this.#exchanges.size === 0) return;
    this.#stopProbing ??= probeLiveness(session, this.#link.socket, this.#probeTimes, () => {
      this.retire('ping');
      this.#drop(new TransportError('ping', 'the connection went silent and answers no PING'));
    });
  }

  #drop(error: Error): void {
    for (const exchange of this.#exchanges) exchange.disconnect(error);
  }

  #windDown(): void {
    if (this.#exchanges.size > 0) return;
    this.#stopProbing?.();
    this.#stopProbing = undefined;
    if (!this.#retiredFor) return;
    // Not `client.destroy()`: that leaves a drained session's streams open, and asserts inside undici's events.
    setImmediate(() => {
      this.#link.socket.destroy();
      this.#link.tcp.destroy();
    });
  }

  #explain(error: Error, started: boolean): Error {
    if (error instanceof TransportError) return error;
    const unsent =
      !started || error instanceof Redial || Reflect.get(error, 'http2ErrorCode') === REFUSED_STREAM;
    const kind = error instanceof Redial ? (this.#retiredFor ?? 'closed') : causeOf(error);
    return new TransportError(kind, `the connection was lost: ${messageOf(error)}`, { cause: error, unsent });
  }
}

function causeOf(error: Error): DiscardCause {
  if (error.message.includes('GOAWAY')) return 'goaway';
  return /ECONNRESET|EPIPE|ETIMEDOUT|ERR_HTTP2/.test(codeOf(error) ?? '') ? 'reset' : 'closed';
}

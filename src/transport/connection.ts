import type { TLSSocket } from 'node:tls';
import type { BodyReader } from './body.ts';
import type { Link } from './dial.ts';
import { Exchange } from './exchange.ts';
import { connectionLost, type DiscardCause, kindOfLoss, TransportError } from './failure.ts';
import { Http1Wire } from './http1-wire.ts';
import { Http2Wire } from './http2-wire.ts';
import { type ProbeTimes, probeLiveness } from './liveness.ts';
import type { Outgoing, Wire } from './wire.ts';

export interface Sending<T> extends Outgoing {
  openReader: () => BodyReader<T>;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  /** Whether giving it up once it has begun is routine, as for a watch, and so says nothing of the connection. */
  endless: boolean;
}

/** One socket, with one life: in use, then retired (it takes nothing new), then destroyed. */
export class Connection {
  readonly #link: Link;
  readonly #wire: Wire;
  readonly #probeTimes: ProbeTimes;
  readonly #onRetire: (cause: DiscardCause) => void;
  readonly #exchanges = new Set<Pick<Exchange<unknown>, 'lose'>>();
  #retired = false;
  #stopProbing: (() => void) | undefined;
  #used = false;

  constructor(server: URL, link: Link, probeTimes: ProbeTimes, onRetire: (cause: DiscardCause) => void) {
    const { socket } = link;
    const Protocol = (socket as TLSSocket).alpnProtocol === 'h2' ? Http2Wire : Http1Wire;
    this.#link = link;
    this.#wire = new Protocol(server, socket, (cause) => this.retire(cause));
    this.#probeTimes = probeTimes;
    this.#onRetire = onRetire;
    socket.on('close', () => {
      this.retire(kindOfLoss(socket.errored));
      // The wire reports first, as it may know more. Nothing may wait for ever if it does not.
      setImmediate(() => this.#drop(connectionLost(socket.errored ?? undefined)));
    });
  }

  get protocol(): Wire['protocol'] {
    return this.#wire.protocol;
  }

  get available(): boolean {
    return !this.#retired && this.#exchanges.size < this.#wire.capacity;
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
      this.#wire.send(sending, exchange);
      this.#stopProbing ??= this.#startProbing();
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

  #startProbing(): (() => void) | undefined {
    const ping = this.#wire.ping?.bind(this.#wire);
    if (!ping) return undefined;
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

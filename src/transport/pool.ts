import { unlessAborted } from '../util/wait.ts';
import type { Connection } from './connection.ts';
import type { Identity } from './endpoint.ts';

/** Callers that come just after a failed dial share its failure, so that many of them are not many dials. */
const FAILED_DIAL_SHARED_MS = 100;

/** As few connections as will carry the load. However many callers wait, it dials one at a time. */
export class Pool {
  readonly #open: (identity: Identity) => Promise<Connection>;
  /** Each maps to the identity that it was dialled with. */
  readonly #connections = new Map<Connection, Identity>();
  #dialling: Promise<Connection> | undefined;

  constructor(open: (identity: Identity) => Promise<Connection>) {
    this.#open = open;
  }

  /** `send` must use the connection at once, before another caller takes its last place. */
  async withConnection<T>(
    identity: Identity,
    signal: AbortSignal | undefined,
    send: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    let connection = this.#pick(identity);
    while (!connection) {
      const opened = await unlessAborted(this.#dial(identity), signal);
      // One that died at birth is used all the same, so that its failure is told and nothing dials in a loop.
      connection = opened.available || !opened.used ? opened : this.#pick(identity);
    }
    return send(connection);
  }

  /** HTTP/1.1 has no PING, so after one connection has failed, the idle ones on the same path are not trusted. */
  retireIdleHttp1(): void {
    for (const connection of this.#connections.keys()) {
      if (connection.protocol === 'HTTP/1.1' && connection.idle) connection.retire('finished');
    }
  }

  #pick({ cert, key }: Identity): Connection | undefined {
    for (const [connection, dialled] of this.#connections) {
      if (dialled.cert !== cert || dialled.key !== key) connection.retire('credentials');
      if (connection.retired) this.#connections.delete(connection);
      else if (connection.available) return connection;
    }
    return undefined;
  }

  #dial(identity: Identity): Promise<Connection> {
    const forget = () => {
      this.#dialling = undefined;
    };
    this.#dialling ??= this.#open(identity).then(
      (connection) => {
        forget();
        this.#connections.set(connection, identity);
        return connection;
      },
      (error) => {
        setTimeout(forget, FAILED_DIAL_SHARED_MS).unref();
        throw error;
      },
    );
    return this.#dialling;
  }
}

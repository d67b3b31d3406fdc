import { isDeepStrictEqual } from 'node:util';
import { uptimeMs } from '../util/time.ts';
import { unlessAborted } from '../util/wait.ts';
import type { BodyReader } from './body.ts';
import { Connection, type Sending } from './connection.ts';
import { dial } from './dial.ts';
import type { Endpoint, Identity } from './endpoint.ts';
import { type DiscardCause, StatusError, TransportError } from './failure.ts';
import { Pool } from './pool.ts';

export interface Request<T> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  headers?: Record<string, string>;
  body?: string | undefined;
  /** Called anew for each attempt that is answered with 2xx. */
  openReader: () => BodyReader<T>;
  /** Set where repeating the request is harmless; a GET always is. */
  readOnly?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface AgentObserver {
  connectionOpened(protocol: Connection['protocol']): void;
  connectionDiscarded(cause: DiscardCause): void;
  requestEnded(method: string, durationMs: number): void;
}

export interface AgentOptions {
  userAgent: string;
  requestTimeoutMs: number;
  connectTimeoutMs: number;
  pingTimeoutMs: number;
  /** How long a connection that carries watches may be quiet before it is sent a PING. */
  watchPingAfterMs: number;
  observer?: AgentObserver | undefined;
}

const PING_AFTER_MS = 1000;

/** Sends requests over as few connections as it can, and replaces a connection at the first sign of trouble. */
export class Agent {
  readonly #endpoint: Endpoint;
  readonly #options: AgentOptions;
  readonly #requests = new Pool((identity) => this.#open(identity, PING_AFTER_MS));
  /** Watches are kept apart, so that they neither crowd requests out nor end with a connection that a request gave up. */
  readonly #streams = new Pool((identity) => this.#open(identity, this.#options.watchPingAfterMs));

  constructor(endpoint: Endpoint, options: AgentOptions) {
    this.#endpoint = endpoint;
    this.#options = options;
  }

  async request<T>(request: Request<T>): Promise<T> {
    const startedAt = uptimeMs();
    try {
      return await this.#authenticated(request, (identity) => this.#sendWithOneRetry(request, identity));
    } finally {
      this.#options.observer?.requestEnded(request.method, uptimeMs() - startedAt);
    }
  }

  /** A long answer, which is not retried. Its connection closes with the last stream that it carries. */
  stream<T>(request: Request<T>, timeoutMs: number): Promise<T> {
    return this.#authenticated(request, (identity) =>
      this.#streams.withConnection(identity, request.signal, (connection) =>
        connection
          .send(this.#sending(request, identity, timeoutMs, true))
          .finally(() => connection.idle && connection.retire('finished')),
      ),
    );
  }

  /** A 401 means that nothing was done, so any request may be repeated with newer credentials. */
  async #authenticated<T>({ signal }: Request<T>, send: (identity: Identity) => Promise<T>): Promise<T> {
    const identity = await unlessAborted(this.#endpoint.identify(false), signal);
    try {
      return await send(identity);
    } catch (error) {
      if (!(error instanceof StatusError && error.status === 401)) throw error;
      const renewed = await unlessAborted(this.#endpoint.identify(true), signal);
      if (isDeepStrictEqual(renewed, identity)) throw error;
      return send(renewed);
    }
  }

  #sendWithOneRetry<T>(request: Request<T>, identity: Identity, mayRetry = true): Promise<T> {
    return this.#requests.withConnection(identity, request.signal, async (connection) => {
      const reused = connection.used;
      try {
        return await connection.send(this.#sending(request, identity, this.#options.requestTimeoutMs, false));
      } catch (error) {
        const harmless = request.method === 'GET' || request.readOnly;
        if (!(mayRetry && error instanceof TransportError && (error.unsent || (harmless && reused))))
          throw error;
        this.#requests.retireIdleHttp1();
        return this.#sendWithOneRetry(request, identity, false);
      }
    });
  }

  async #open(identity: Identity, pingAfterMs: number): Promise<Connection> {
    const { connectTimeoutMs, pingTimeoutMs, observer } = this.#options;
    const link = await dial(this.#endpoint, identity, connectTimeoutMs).catch((error) => {
      observer?.connectionDiscarded('dial');
      throw error;
    });
    const connection = new Connection(this.#endpoint.server, link, { pingAfterMs, pingTimeoutMs }, (cause) =>
      observer?.connectionDiscarded(cause),
    );
    observer?.connectionOpened(connection.protocol);
    return connection;
  }

  #sending<T>(request: Request<T>, identity: Identity, timeoutMs: number, endless: boolean): Sending<T> {
    const { method, body, openReader, signal } = request;
    const path = this.#endpoint.server.pathname.replace(/\/$/, '') + request.path;
    const headers = {
      'user-agent': this.#options.userAgent,
      'accept-encoding': 'gzip',
      ...request.headers,
      ...this.#endpoint.headers,
      ...identity.headers,
    };
    return { method, path, headers, body, openReader, timeoutMs, signal, endless };
  }
}

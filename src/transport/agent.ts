import { isDeepStrictEqual } from 'node:util';
import { unlessAborted } from '../util/wait.ts';
import type { BodyReader } from './body.ts';
import { Connection } from './connection.ts';
import { dial } from './dial.ts';
import type { Endpoint, Identity } from './endpoint.ts';
import { type DiscardCause, StatusError, TransportError } from './failure.ts';

export interface Request<T> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH';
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
  pingsUnavailable(): void;
  requestEnded(method: string, durationMs: number): void;
}

export interface AgentOptions {
  userAgent: string;
  requestTimeoutMs: number;
  connectTimeoutMs: number;
  pingTimeoutMs: number;
  observer?: AgentObserver | undefined;
}

const PING_AFTER_MS = 1000;
/** Callers that come just after a failed dial share its failure, so that many of them are not many dials. */
const FAILED_DIAL_SHARED_MS = 100;

/** Sends requests over one connection, and replaces that connection at the first sign of trouble. */
export class Agent {
  readonly #endpoint: Endpoint;
  readonly #options: AgentOptions;
  /** More than one only over HTTP/1.1. Each maps to the identity that it was dialled with. */
  readonly #connections = new Map<Connection, Identity>();
  #dialling: Promise<Connection> | undefined;

  constructor(endpoint: Endpoint, options: AgentOptions) {
    this.#endpoint = endpoint;
    this.#options = options;
  }

  async request<T>(request: Request<T>): Promise<T> {
    const startedAt = performance.now();
    try {
      return await this.#authenticated(request, (identity) => this.#sendWithOneRetry(request, identity));
    } finally {
      this.#options.observer?.requestEnded(request.method, performance.now() - startedAt);
    }
  }

  /**
   * A long answer, on a connection of its own: after a GOAWAY undici queues new requests behind an
   * open one, and over HTTP/1.1 it always does. It is not retried.
   */
  stream<T>(request: Request<T>, times: { timeoutMs: number; pingAfterMs: number }): Promise<T> {
    return this.#authenticated(request, async (identity) => {
      const connection = await this.#open(identity, times.pingAfterMs);
      try {
        return await this.#send(connection, request, identity, times.timeoutMs);
      } finally {
        connection.retire('finished');
      }
    });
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

  async #sendWithOneRetry<T>(request: Request<T>, identity: Identity, mayRetry = true): Promise<T> {
    let connection = this.#pick(identity);
    while (!connection) {
      const opened = await unlessAborted(this.#dialShared(identity), request.signal);
      // Over HTTP/1.1 another caller may have taken it.
      if (opened.available || !opened.used) connection = opened;
      else connection = this.#pick(identity);
    }
    const reused = connection.used;
    try {
      return await this.#send(connection, request, identity, this.#options.requestTimeoutMs);
    } catch (error) {
      const harmless = request.method === 'GET' || request.readOnly;
      if (!(mayRetry && error instanceof TransportError && (error.unsent || (harmless && reused))))
        throw error;
      // Idle HTTP/1.1 connections took the same path as the one that failed.
      for (const other of this.#connections.keys()) {
        if (other.protocol === 'HTTP/1.1' && other.available) other.retire('finished');
      }
      return this.#sendWithOneRetry(request, identity, false);
    }
  }

  #pick({ ca, cert, key }: Identity): Connection | undefined {
    for (const [connection, dialled] of this.#connections) {
      if (dialled.ca !== ca || dialled.cert !== cert || dialled.key !== key) connection.retire('credentials');
      else if (connection.available) return connection;
    }
    return undefined;
  }

  #dialShared(identity: Identity): Promise<Connection> {
    const forget = () => {
      this.#dialling = undefined;
    };
    this.#dialling ??= this.#open(identity, PING_AFTER_MS).then(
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

  async #open(identity: Identity, pingAfterMs: number): Promise<Connection> {
    const { connectTimeoutMs, pingTimeoutMs, observer } = this.#options;
    const link = await dial(this.#endpoint, identity, connectTimeoutMs).catch((error) => {
      observer?.connectionDiscarded('dial');
      throw error;
    });
    const connection = new Connection(
      this.#endpoint.server.origin,
      link,
      { pingAfterMs, pingTimeoutMs },
      (cause) => {
        this.#connections.delete(connection);
        observer?.connectionDiscarded(cause);
      },
    );
    observer?.connectionOpened(connection.protocol);
    return connection;
  }

  async #send<T>(
    connection: Connection,
    request: Request<T>,
    identity: Identity,
    timeoutMs: number,
  ): Promise<T> {
    const { method, body, openReader, signal } = request;
    const path = this.#endpoint.server.pathname.replace(/\/$/, '') + request.path;
    const headers = {
      'user-agent': this.#options.userAgent,
      'accept-encoding': 'gzip',
      ...request.headers,
      ...identity.headers,
    };
    const answer = await connection.send({
      options: { method, path, headers, body },
      openReader,
      timeoutMs,
      signal,
    });
    if (!connection.canPing) this.#options.observer?.pingsUnavailable();
    return answer;
  }
}

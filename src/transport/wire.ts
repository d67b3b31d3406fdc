import type { OutgoingHttpHeaders } from 'node:http';
import type { Exchange } from './exchange.ts';

export interface Outgoing {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: string | undefined;
}

/** One version of HTTP on one socket. It never dials, retries or keeps time. */
export interface Wire {
  readonly protocol: 'HTTP/2' | 'HTTP/1.1';
  /** How many requests it carries at once. */
  readonly capacity: number;
  /** Sends a request, and tells the exchange what becomes of it. */
  send<T>(outgoing: Outgoing, exchange: Exchange<T>): void;
  /** Asks the server for a sign of life. HTTP/1.1 has no way to. */
  ping?(onAnswer: () => void): void;
}

import { Agent, request } from 'node:http';
import type { Socket } from 'node:net';
import type { Exchange } from './exchange.ts';
import { connectionLost, type DiscardCause } from './failure.ts';
import type { Outgoing, Wire } from './wire.ts';

/** For front ends that offer no HTTP/2. */
export class Http1Wire implements Wire {
  readonly protocol = 'HTTP/1.1';
  readonly capacity = 1;
  readonly #host: string;
  readonly #socket: Socket;
  readonly #onEnding: (cause: DiscardCause) => void;
  /** Node keeps a socket open only through an agent. This one has the one socket, and cannot dial. */
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1 });

  /** `onEnding` is called as soon as it can take no more requests. */
  constructor(server: URL, socket: Socket, onEnding: (cause: DiscardCause) => void) {
    this.#host = server.host;
    this.#socket = socket;
    this.#onEnding = onEnding;
    this.#agent.createConnection = () => socket;
    socket.on('end', () => onEnding('closed'));
  }

  send<T>({ method, path, headers, body }: Outgoing, exchange: Exchange<T>): void {
    if (!this.#socket.writable) {
      exchange.lose(connectionLost(undefined, { unsent: true }));
      return;
    }
    const lose = (error: Error) => exchange.lose(connectionLost(error));
    const sent = request({ agent: this.#agent, method, path, headers: { host: this.#host, ...headers } });
    exchange.attach(sent);
    sent
      .on('error', lose)
      .on('response', (answer) => {
        if (!sent.shouldKeepAlive) this.#onEnding('closed');
        exchange.begin(answer.statusCode ?? 0, answer.headers, answer);
        answer.on('error', lose).on('end', () => exchange.end());
      })
      .end(body);
  }
}

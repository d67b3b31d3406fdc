import type { IncomingHttpHeaders } from 'node:http';
import { createGunzip, type Gunzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { noteSpentBuffer } from '../util/garbage.ts';
import { type BodyReader, badBody, excerptReader } from './body.ts';
import { StatusError } from './failure.ts';

/** Each chunk is a trip to the thread pool, and the last of each body is garbage that only a full collection frees. */
const INFLATED_CHUNK_BYTES = 32 * 1024;

/** The answer to one request. It inflates the body, reads it, and settles once. */
export class Exchange<T> {
  readonly #outcome = Promise.withResolvers<T>();
  readonly #openReader: () => BodyReader<T>;
  #request: Dispatcher.DispatchController | undefined;
  #begun = false;
  #reader: BodyReader<T> | undefined;
  #gunzip: Gunzip | undefined;
  #received = false;
  #settled = false;

  constructor(openReader: () => BodyReader<T>) {
    this.#openReader = openReader;
  }

  get result(): Promise<T> {
    return this.#outcome.promise;
  }

  get begun(): boolean {
    return this.#begun;
  }

  /** The request is aborted if the exchange fails before the whole answer is here. */
  attach(request: Dispatcher.DispatchController): void {
    this.#request = request;
    if (this.#settled) this.#abort();
  }

  begin(status: number, headers: IncomingHttpHeaders): void {
    this.#begun = true;
    this.#attempt(() => {
      this.#reader = status < 300 ? this.#openReader() : failureReader(status, headers);
      if (headers['content-encoding'] !== 'gzip') return;
      this.#gunzip = createGunzip({ chunkSize: INFLATED_CHUNK_BYTES })
        .on('data', (chunk: Buffer) => this.#write(chunk))
        .on('drain', () => this.#request?.resume())
        .on('end', () => this.#finish())
        .on('error', (cause) => this.fail(badBody('was cut short or is not gzip', cause)));
    });
  }

  receive(chunk: Buffer): void {
    if (this.#settled || this.#reader?.satisfied?.()) return;
    if (!this.#gunzip) this.#write(chunk);
    else if (!this.#gunzip.write(chunk)) this.#request?.pause();
  }

  /** The server has sent all that it will. */
  end(): void {
    this.#received = true;
    if (this.#gunzip) this.#gunzip.end();
    else this.#finish();
  }

  /** The connection is gone, which is no loss if the body is here and only waits to be inflated. */
  lose(error: Error): void {
    if (!this.#received) this.fail(error);
  }

  /** Ends the exchange now, whatever undici goes on to report. */
  fail(error: unknown): void {
    if (this.#settled) return;
    this.#settled = true;
    this.#gunzip?.destroy();
    this.#outcome.reject(error);
    if (!this.#received) this.#abort();
  }

  #abort(): void {
    this.#request?.abort(new Error('the request was given up'));
  }

  #write(chunk: Buffer): void {
    this.#attempt(() => this.#reader?.write(chunk));
    noteSpentBuffer(chunk.length);
    if (!this.#gunzip || !this.#reader?.satisfied?.()) return;
    // The rest is still received, and dropped: cancelling it would cost an HTTP/1.1 connection.
    this.#gunzip.destroy();
    this.#gunzip = undefined;
    if (this.#received) this.#finish();
    else this.#request?.resume();
  }

  #finish(): void {
    this.#attempt(() => {
      if (!this.#reader) throw badBody('ended before it began');
      this.#outcome.resolve(this.#reader.end());
      this.#settled = true;
    });
  }

  #attempt(step: () => void): void {
    try {
      if (!this.#settled) step();
    } catch (error) {
      this.fail(error);
    }
  }
}

function failureReader(status: number, headers: IncomingHttpHeaders): BodyReader<never> {
  return excerptReader((body) => {
    throw new StatusError(status, body, headers['retry-after']);
  });
}

import { TransportError } from './failure.ts';

/**
 * Takes a response body as it arrives. A proxy can pass on a cut body as a clean end, so each reader
 * must know a whole body by its content, and throw otherwise.
 */
export interface BodyReader<T> {
  write(chunk: Buffer): void;
  end(): T;
  /** True once the rest of the body is of no interest, and need not even be inflated. */
  satisfied?(): boolean;
}

const MAX_JSON_BYTES = 64 * 2 ** 20;
const MAX_LINE_BYTES = 8 * 2 ** 20;
const MAX_EXCERPT_BYTES = 16_384;
const NEWLINE = 0x0a;

export const badBody = (problem: string, cause?: unknown): TransportError =>
  new TransportError('bad-body', `the answer ${problem}`, { cause });

/** One JSON value, which `accept` may refuse by throwing. */
export function jsonReader<T>(accept: (value: unknown) => T): BodyReader<T> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  return {
    write(chunk) {
      bytes += chunk.length;
      if (bytes > MAX_JSON_BYTES) throw badBody('is larger than 64 MiB');
      chunks.push(chunk);
    },
    end: () => accept(parseJson(Buffer.concat(chunks.splice(0)).toString())),
  };
}

export function parseJson(text: string): unknown {
  try {
    return /":-?\d{16}/.test(text) ? JSON.parse(text, keepLargeIntegers) : JSON.parse(text);
  } catch (cause) {
    throw badBody(
      /^\s*[{[]|^$/.test(text) ? 'was cut short' : 'is not JSON; is a proxy answering instead?',
      cause,
    );
  }
}

/** An object may be sent back as it came, and an int64 does not survive as a double. */
function keepLargeIntegers(_key: string, value: unknown, context?: { source?: string }): unknown {
  const { rawJSON } = JSON as unknown as { rawJSON(text: string | undefined): unknown };
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context?.source) : value;
}

/** Hands over the body in blocks of whole lines, each ending in a newline, and holds nothing but the last part-line. */
export function lineReader<T>(onLines: (block: Buffer) => void, finish: () => T): BodyReader<T> {
  let partial: Buffer[] = [];
  let partialBytes = 0;
  return {
    write(chunk) {
      const end = chunk.lastIndexOf(NEWLINE) + 1;
      if (end > 0) {
        // Only the line that spans chunks is copied.
        const start = partialBytes > 0 ? chunk.indexOf(NEWLINE) + 1 : 0;
        if (start > 0) onLines(Buffer.concat([...partial, chunk.subarray(0, start)]));
        if (end > start) onLines(chunk.subarray(start, end));
        partial = [];
        partialBytes = 0;
      }
      partial.push(chunk.subarray(end));
      partialBytes += chunk.length - end;
      if (partialBytes > MAX_LINE_BYTES) throw badBody('has a line longer than 8 MiB');
    },
    end() {
      if (partialBytes > 0) throw badBody('was cut short in the middle of a line');
      return finish();
    },
  };
}

/** The start of a body, as text. */
export function excerptReader<T>(finish: (text: string) => T): BodyReader<T> {
  let start = Buffer.alloc(0);
  return {
    write(chunk) {
      if (start.length < MAX_EXCERPT_BYTES) start = Buffer.concat([start, chunk]);
    },
    end: () => finish(start.toString()),
  };
}

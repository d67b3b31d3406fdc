import { codeOf, messageOf } from '../util/errors.ts';

/** Why a connection is no longer used. The values are a metric label. */
export const DISCARD_CAUSES = [
  'dial',
  'reset',
  'closed',
  'goaway',
  'ping',
  'deadline',
  'bad-body',
  'credentials',
  'finished',
] as const;
export type DiscardCause = (typeof DISCARD_CAUSES)[number];

/** No whole answer arrived. */
export class TransportError extends Error {
  override readonly name = 'TransportError';
  readonly kind: DiscardCause;
  /** True only with proof that the server did not act on the request. */
  readonly unsent: boolean;

  constructor(kind: DiscardCause, message: string, options: { cause?: unknown; unsent?: boolean } = {}) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.unsent = options.unsent ?? false;
  }
}

/** `error` is absent if the connection or the stream was closed in good order, but too soon. */
export function connectionLost(error: Error | undefined, { unsent = false } = {}) {
  const problem = error ? messageOf(error) : 'the server closed it';
  return new TransportError(kindOfLoss(error), `the connection was lost: ${problem}`, {
    cause: error,
    unsent,
  });
}

export const kindOfLoss = (error: Error | undefined | null): DiscardCause =>
  /ECONNRESET|EPIPE|ETIMEDOUT|ERR_HTTP2/.test(codeOf(error) ?? '') ? 'reset' : 'closed';

/** The server answered with a status other than 2xx. */
export class StatusError extends Error {
  override readonly name = 'StatusError';
  readonly status: number;
  readonly body: string;
  readonly retryAfterMs: number | undefined;

  constructor(status: number, body: string, retryAfter: string | undefined) {
    super(`HTTP ${status}`);
    this.status = status;
    this.body = body;
    this.retryAfterMs = parseRetryAfter(retryAfter);
  }
}

/** Credentials are missing or cannot be loaded. The message never quotes them. */
export class CredentialsError extends Error {
  override readonly name = 'CredentialsError';
}

function parseRetryAfter(header = ''): number | undefined {
  const delayMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delayMs > 0 ? delayMs : undefined;
}

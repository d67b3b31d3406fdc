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

import type { V1Status } from '@kubernetes/client-node';
import { type ApiCall, describeCall, remedyFor } from './calls.ts';

const MAX_MESSAGE_LENGTH = 600;
const RBAC_DENIAL = /User ".*" cannot \w+ (resource|path) /;

/** The server, or something in front of it, turned a call down. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly code: number;
  /** The message without the call, so that it is the same for all calls that fail alike. */
  readonly explanation: string;
  readonly retryAfterMs: number | undefined;
  /** A 403 from the authorizer, as opposed to one from admission. */
  readonly forbidden: boolean;
  /** The API server itself says that there is no such object; a proxy's 404 proves nothing. */
  readonly absent: boolean;

  constructor(call: ApiCall, code: number, status: V1Status | undefined, retryAfterMs?: number) {
    const said = status?.message?.slice(0, MAX_MESSAGE_LENGTH) ?? 'the answer is not from an API server';
    const forbidden = code === 403 && RBAC_DENIAL.test(said);
    const explanation = forbidden
      ? `RBAC forbids it to ${/User (".*?")/.exec(said)?.[1]}; ${remedyFor(call)}`
      : code === 401
        ? 'the server rejected the credentials (401); renew the token or certificate'
        : `${said} (${code})`;
    super(`cannot ${describeCall(call)}: ${explanation}`);
    this.code = code;
    this.explanation = explanation;
    this.retryAfterMs = retryAfterMs;
    this.forbidden = forbidden;
    this.absent = status?.reason === 'NotFound' && status.details?.name !== undefined;
  }
}

/** An answer arrived, but the count in it cannot be trusted. */
export class UnknownCountError extends Error {
  override readonly name = 'UnknownCountError';
}

export const isForbidden = (error: unknown): error is ApiError =>
  error instanceof ApiError && error.forbidden;
export const isAbsent = (error: unknown): error is ApiError => error instanceof ApiError && error.absent;
export const isConflict = (error: unknown): error is ApiError =>
  error instanceof ApiError && error.code === 409;

export function undefinedIfAbsent(error: unknown): undefined {
  if (!isAbsent(error)) throw error;
}

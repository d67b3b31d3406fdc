import { CredentialsError, TransportError } from '../../transport/failure.ts';
import type { Failure } from '../../util/backoff.ts';
import { messageOf } from '../../util/errors.ts';
import { ApiError, UnknownCountError } from './errors.ts';

const LONGEST_RETRY_AFTER_MS = 10 * 60_000;
const PASSING_STATUSES = [401, 408, 409, 429];

/** What the error of a read means for the next attempt. */
export function readFailure(error: unknown): Failure {
  const message = messageOf(error);
  if (error instanceof ApiError) {
    if (error.code < 500 && !PASSING_STATUSES.includes(error.code)) return { kind: 'standing', message };
    const sharedCause = error.code === 409 ? undefined : error.explanation;
    const retryAfterMs = Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
    return { kind: 'outage', message, sharedCause, retryAfterMs };
  }
  if (error instanceof TransportError || error instanceof CredentialsError)
    return { kind: 'outage', message, sharedCause: message };
  // A count that is unknown for a cause comes from a watch that is down.
  if (error instanceof UnknownCountError && error.cause)
    return { ...readFailure(error.cause), kind: 'outage', message };
  return { kind: 'standing', message };
}

/** The same for a write, which is refused by anything but an outage. */
export function writeFailure(error: unknown): Failure {
  const failure = readFailure(error);
  // A webhook that denies or is down can answer with any status.
  const byWebhook = error instanceof ApiError && /admission webhook|calling webhook/.test(error.message);
  // A PodDisruptionBudget refuses with 429, which is otherwise throttling.
  if (error instanceof ApiError && error.causes.includes('DisruptionBudget'))
    return { kind: 'refusal', message: failure.message };
  return failure.kind === 'outage' && !byWebhook ? failure : { ...failure, kind: 'refusal' };
}

import { afterEach, expect, test, vi } from 'vitest';
import { NODES } from '../../../src/kube/api/calls.ts';
import { readFailure, writeFailure } from '../../../src/kube/api/classify.ts';
import { ApiError, UnknownCountError } from '../../../src/kube/api/errors.ts';
import { Cadence } from '../../../src/loop/cadence.ts';
import { StatusError, TransportError } from '../../../src/transport/failure.ts';
import { outageDelayMs, pollDelayMs, refusalDelayMs } from '../../../src/util/backoff.ts';
import { createLimiter } from '../../../src/util/limiter.ts';
import { useFakeClock } from '../../support/fake-clock.ts';
import { range } from '../../support/wait.ts';

const status = (code, message = 'no', retryAfterMs = undefined) =>
  new ApiError({ verb: 'list', type: NODES }, code, { message }, retryAfterMs);
const down = new TransportError('dial', 'refused');

afterEach(() => vi.useRealTimers());

test.each([
  [readFailure(down), 'outage'],
  [readFailure(status(503)), 'outage'],
  [readFailure(status(429)), 'outage'],
  [readFailure(status(401)), 'outage'],
  [readFailure(new UnknownCountError('the watch is down', { cause: down })), 'outage'],
  [writeFailure(down), 'outage'],
  [writeFailure(status(409)), 'outage'],
  [writeFailure(status(403)), 'refusal'],
  [writeFailure(status(422)), 'refusal'],
  [writeFailure(status(500, 'failed calling webhook "x"')), 'refusal'],
  [readFailure(status(403)), 'standing'],
  [readFailure(new UnknownCountError('zero')), 'standing'],
])('%j is: %s', (failure, kind) => expect(failure.kind).toBe(kind));

test.each([
  [100, [250, 500, 1000, 1000]],
  [3000, [250, 500, 1000, 2000, 3000, 3000]],
  [300_000, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]],
])('an outage at a period of %i ms waits %j', (period, delays) => {
  expect(delays.map((_, index) => outageDelayMs(index + 1, readFailure(down), period, 0))).toEqual(delays);
  expect(outageDelayMs(100_000, readFailure(down), period, 0)).toBe(delays.at(-1));
});

test('with the worst jitter, a 100 ms period dials at most 30 times in 20 s', () => {
  let dials = 1;
  for (let elapsed = 0; elapsed < 20_000; dials++) elapsed += outageDelayMs(dials, readFailure(down), 100, 1);
  expect(dials).toBeLessThanOrEqual(30);
});

test('Retry-After lengthens any wait, in seconds or as a date', () => {
  expect(pollDelayMs(1, writeFailure(status(429, 'busy', 7000)), 100, 0)).toBe(7000);
  vi.useFakeTimers({ now: 0 });
  expect(
    ['7', new Date(9000).toUTCString(), 'soon', undefined].map(
      (header) => new StatusError(429, '', header).retryAfterMs,
    ),
  ).toEqual([7000, 9000, undefined, undefined]);
});

test('a retry is never due before its time, and those close together share a round', () => {
  useFakeClock();
  const [first, second] = [new Cadence(100), new Cadence(100)];
  const failedAt = performance.now();
  first.failed(readFailure(status(429, 'busy', 2000)), 0);
  vi.advanceTimersByTime(10);
  second.failed(readFailure(status(429, 'busy', 2000)), 0);
  expect(first.isDue(failedAt + 1999, true)).toBe(false);
  expect([first, second].map((cadence) => cadence.isDue(first.wakeAt, false))).toEqual([true, true]);
});

test('a refused write backs off to five minutes', () =>
  expect(refusalDelayMs(99, writeFailure(status(422)), 0)).toBe(300_000));

test('the limiter bounds what runs at once, through failures too', async () => {
  const limit = createLimiter(3);
  let [running, most] = [0, 0];
  const work = async () => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    throw new Error('failed');
  };
  expect(await Promise.allSettled(range(0, 20).map(() => limit(work)))).toHaveLength(20);
  expect(most).toBe(3);
});

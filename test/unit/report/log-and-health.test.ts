import { expect, test } from 'vitest';
import { Health } from '../../../src/report/health.ts';
import { QuietLog } from '../../../src/report/quiet-log.ts';
import { healthRoutes } from '../../../src/report/server.ts';
import { printable } from '../../../src/util/text.ts';

test('a repeated error is logged once, then as a summary, then on recovery', () => {
  let now = 0;
  const lines = [];
  const record = (_fields, message) => lines.push(message);
  const quietLog = new QuietLog({ error: record, info: record }, () => now);
  for (; now <= 25 * 60_000; now += 10_000) quietLog.raise('poll', 'error', 'it broke');
  quietLog.resolve('poll', 'polling');
  quietLog.resolve('poll', 'polling');
  expect(lines).toEqual([
    'it broke',
    'it broke (61 times in 10m)',
    'it broke (121 times in 20m)',
    'polling: recovered after 25m10s',
  ]);
});

test('an error that is worded anew each time does not flood the log', () => {
  const lines = [];
  const quietLog = new QuietLog({ error: (message) => lines.push(message) }, () => 0);
  for (let attempt = 0; attempt < 100; attempt++)
    quietLog.raise('poll', 'error', `request ${attempt} failed`);
  expect(lines).toHaveLength(5);
});

test.each([
  [1000, 30_000],
  [60_000, 180_000],
])('at a period of %i ms, readiness ends after %i ms of failure', (pollPeriodMs, limitMs) => {
  let now = 0;
  const health = new Health({ pollPeriodMs, requestTimeoutMs: 30_000 }, () => now);
  health.expect('a');
  expect(health.whyUnready()).toBe('a: no poll has succeeded yet');
  health.succeeded('a');
  health.failed('a', 'it broke');
  now = limitMs - 1;
  expect(health.whyUnready()).toBeUndefined();
  now = limitMs;
  expect(health.whyUnready()).toBe('a: it broke');
});

test('the health check fails once the loop has stopped turning', () => {
  let now = 0;
  const health = new Health({ pollPeriodMs: 1000, requestTimeoutMs: 30_000 }, () => now);
  const check = healthRoutes(health).get('/health-check');
  now = 601_000;
  expect(check()).toEqual({ status: 200, body: 'OK' });
  now++;
  expect(check().status).toBe(500);
  health.noteProgress(now);
  expect(check().status).toBe(200);
});

test('text cannot forge a log line', () => expect(printable('a\nb\x1b[2Jé')).toBe('a\\x0ab\\x1b[2Jé'));

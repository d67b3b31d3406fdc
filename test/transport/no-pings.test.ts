import { expect, test, vi } from 'vitest';
import { Agent } from '../../src/transport/agent.ts';
import { jsonReader } from '../../src/transport/body.ts';
import { startHttpServer } from '../support/http-server.ts';
import { createPki } from '../support/pki.ts';
import { untilTestEnds } from '../support/scene.ts';

// As after an upgrade in which undici has renamed the symbol. undici's own files still see the real ones.
vi.mock('undici/lib/core/symbols.js', () => ({ default: {} }));

test('an agent that cannot find the HTTP/2 session still works, and says that it cannot PING', async () => {
  const pki = createPki();
  const { port } = untilTestEnds(await startHttpServer(pki, (_, response) => response.end('1')));
  const observer = {
    connectionOpened() {},
    connectionDiscarded() {},
    requestEnded() {},
    pingsUnavailable: vi.fn(),
  };
  const agent = new Agent(
    {
      server: new URL(`https://127.0.0.1:${port}`),
      identify: async () => ({ headers: {}, ca: pki.ca.cert }),
    },
    { userAgent: 'test', requestTimeoutMs: 30_000, connectTimeoutMs: 30_000, pingTimeoutMs: 1000, observer },
  );
  expect(await agent.request({ method: 'GET', path: '/', openReader: () => jsonReader(Number) })).toBe(1);
  expect(observer.pingsUnavailable).toHaveBeenCalledOnce();
});

import { once } from 'node:events';
import { constants } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { Agent } from '../../src/transport/agent.ts';
import { jsonReader, lineReader } from '../../src/transport/body.ts';
import { startHttpServer } from '../support/http-server.ts';
import { createPki } from '../support/pki.ts';
import { untilTestEnds } from '../support/scene.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';
import { range, until } from '../support/wait.ts';

const pki = createPki();
const answer = (_request, response) => response.end('{"ok":true}');
const hang = () => {};

/** An agent, a server that takes its `script` one request at a time and then just answers, and the wire between. */
async function rig({ http1 = false, settings = {}, ...options } = {}) {
  const [script, seen, discarded, protocols] = [[], [], [], []];
  const handle = (request, response) => {
    seen.push(request.method);
    (script.shift() ?? answer)(request.resume(), response);
  };
  const server = untilTestEnds(await startHttpServer(pki, handle, { http1, settings }));
  const wire = untilTestEnds(await startTcpProxy(server.port));
  const agent = new Agent(
    {
      server: new URL(`https://127.0.0.1:${wire.port}`),
      ca: () => pki.ca.cert,
      identify: async () => ({ headers: {} }),
    },
    {
      userAgent: 'test',
      requestTimeoutMs: 100_000,
      connectTimeoutMs: 30_000,
      pingTimeoutMs: 1000,
      watchPingAfterMs: 200,
      observer: {
        connectionOpened: (protocol) => protocols.push(protocol),
        connectionDiscarded: (cause) => discarded.push(cause),
        requestEnded() {},
      },
      ...options,
    },
  );
  const send = (method, rest) =>
    agent.request({ method, path: '/', openReader: () => jsonReader((value) => value), ...rest });
  return {
    script,
    seen,
    discarded,
    protocols,
    server,
    wire,
    read: (rest = {}) => send('GET', rest),
    write: () => send('PATCH', { body: '{}' }),
    /** Resolves once the watch is open. `ended` is its error, or 'clean'. */
    async watch(timeoutMs = 100_000, signal = undefined) {
      const lines = [];
      const opened = Promise.withResolvers();
      script.push((request, response) =>
        response.write('first\n', () => opened.resolve({ response, session: request.stream?.session })),
      );
      const request = {
        method: 'GET',
        path: '/',
        signal,
        openReader: () =>
          lineReader(
            (block) => lines.push(`${block}`),
            () => 'clean',
          ),
      };
      const ended = agent.stream(request, timeoutMs).catch((error) => error);
      await until('the first line', () => lines.length > 0);
      return { ...(await opened.promise), lines, ended };
    },
  };
}

const OK = { ok: true };
/** A graceful notice: what is under way may finish. */
const goAway = (session) => session.goaway(constants.NGHTTP2_NO_ERROR, 2 ** 31 - 1);

describe('a healthy connection', () => {
  test('is HTTP/2, and carries every request', async () => {
    const { read, write, wire, protocols } = await rig();
    expect(await Promise.all([...range(0, 20).map(() => read()), write()])).toEqual(Array(21).fill(OK));
    await read();
    expect([wire.dials, protocols]).toEqual([1, ['HTTP/2']]);
  });

  test.each([false, true])('outlasts idleness, in silence (HTTP/1.1: %s)', async (http1) => {
    const { read, wire } = await rig({ http1 });
    await read();
    await read();
    const bytes = wire.bytesToClient;
    await sleep(5000);
    expect(wire.bytesToClient).toBe(bytes);
    await read();
    expect(wire.dials).toBe(1);
  });

  test('is kept while a slow server answers PINGs', async () => {
    const { read, script, wire } = await rig();
    script.push(async (request, response) => {
      for (const _ of range(0, 3)) await once(request.stream.session, 'ping');
      answer(request, response);
    });
    expect(await read()).toEqual(OK);
    expect(wire.dials).toBe(1);
  });

  test('inflates gzip, and keeps integers that a double would not', async () => {
    const { read, script } = await rig();
    const text = `{"big":9007199254740993,"filler":"${range(0, 200_000).join()}"}`;
    script.push((_request, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(text)),
    );
    expect(JSON.stringify(await read()) === text).toBe(true);
  });

  test('is kept when a reader wants only the start of a large body', async () => {
    const { read, script, wire } = await rig();
    script.push((_request, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(range(0, 2_000_000).join())),
    );
    let chunks = 0;
    const openReader = () => ({ write: () => chunks++, end: () => chunks, satisfied: () => chunks > 0 });
    expect(await read({ openReader })).toBe(1);
    expect([await read(), wire.dials]).toEqual([OK, 1]);
  });

  test('survives a refusal, which keeps its status and Retry-After', async () => {
    const { read, script, wire } = await rig();
    script.push((_request, response) => response.writeHead(429, { 'retry-after': '3' }).end('busy'));
    await expect(read()).rejects.toMatchObject({
      name: 'StatusError',
      status: 429,
      body: 'busy',
      retryAfterMs: 3000,
    });
    await read();
    expect(wire.dials).toBe(1);
  });
});

describe('a connection is replaced', () => {
  test.each([
    ['reset', ({ wire }) => wire.reset()],
    ['closed', ({ wire }) => wire.end()],
    ['goaway', ({ server }) => goAway(server.sessions[0])],
  ])('when it is idle and then %s', async (cause, fault) => {
    const parts = await rig();
    await parts.read();
    fault(parts);
    await until('the discard', () => parts.discarded.length > 0 && parts.wire.open() === 0);
    expect(await parts.write()).toEqual(OK);
    expect([parts.discarded, parts.wire.dials]).toEqual([[cause], 2]);
  });

  test('in a black hole, by an unanswered PING', async () => {
    const { read, wire, discarded } = await rig();
    await read();
    wire.blackHole();
    expect(await read()).toEqual(OK);
    expect(discarded).toEqual(['ping']);
    await until('the dead socket to close', () => wire.open() === 1);
  });

  test.each([false, true])('in a black hole, by a missed deadline (HTTP/1.1: %s)', async (http1) => {
    const { read, wire, discarded } = await rig({ http1, requestTimeoutMs: 1500, pingTimeoutMs: 100_000 });
    await read();
    wire.blackHole();
    expect(await read()).toEqual(OK);
    expect(discarded).toEqual(['deadline']);
  });

  test('in a black hole, when the caller gives up', async () => {
    const { read, wire } = await rig({ pingTimeoutMs: 100_000 });
    await read();
    wire.blackHole();
    await expect(read({ signal: AbortSignal.timeout(50) })).rejects.toMatchObject({ name: 'TimeoutError' });
    expect(await read()).toEqual(OK);
    expect(wire.dials).toBe(2);
  });

  test('when its handshake hangs', async () => {
    const { read, wire } = await rig({ connectTimeoutMs: 1500 });
    wire.newConnections = 'hang';
    await expect(read()).rejects.toMatchObject({
      kind: 'dial',
      unsent: true,
      message: expect.stringContaining('no handshake'),
    });
    wire.newConnections = 'pass';
    expect(await until('a new dial', () => read().catch(() => false))).toEqual(OK);
    await until('the hung socket to close', () => wire.open() === 1);
  });

  test('without a storm of dials when reconnects fail', async () => {
    const { read, wire } = await rig();
    await read();
    wire.newConnections = 'reset';
    wire.reset();
    const results = await Promise.allSettled(range(0, 100).map(() => read()));
    expect(results.filter(({ status }) => status === 'rejected')).toHaveLength(100);
    expect(wire.dials).toBe(2);
  });

  test('with many requests in flight, all of which are retried', async () => {
    const { read, script, seen, wire } = await rig();
    await read();
    script.push(...Array(10).fill(hang));
    const reads = Promise.all(range(0, 10).map(() => read()));
    await until('the requests', () => seen.length === 11);
    wire.reset();
    expect(await reads).toEqual(Array(10).fill(OK));
    expect(wire.dials).toBe(2);
  });
});

describe('a request is repeated', () => {
  test('once if it is a read on a reused connection', async () => {
    const { read, script, seen, wire } = await rig();
    await read();
    script.push(wire.reset, wire.reset);
    await expect(read()).rejects.toMatchObject({ name: 'TransportError' });
    expect(seen).toHaveLength(3);
  });

  test('never if it failed on a new connection', async () => {
    const { read, script, seen, wire } = await rig();
    script.push(wire.reset);
    await expect(read()).rejects.toMatchObject({ name: 'TransportError' });
    expect(seen).toHaveLength(1);
  });

  test.each([false, true])(
    'never if it is a write that the server may have seen (HTTP/1.1: %s)',
    async (http1) => {
      const { read, write, script, seen, wire } = await rig({ http1 });
      await read();
      script.push(wire.reset);
      await expect(write()).rejects.toMatchObject({ unsent: false });
      expect(seen).toEqual(['GET', 'PATCH']);
    },
  );

  test.each([
    ['a GOAWAY that leaves it out', ({ stream }) => stream.session.goaway(0, stream.id - 2)],
    ['REFUSED_STREAM', ({ stream }) => stream.on('error', () => {}).close(constants.NGHTTP2_REFUSED_STREAM)],
  ])('if it is a write that the server disowns by %s', async (_, refuse) => {
    const { read, write, script, seen } = await rig();
    await read();
    script.push(refuse);
    expect(await write()).toEqual(OK);
    expect(seen).toEqual(['GET', 'PATCH', 'PATCH']);
  });
});

describe('a cut body is a failure', () => {
  const half = gzipSync('{"items":[1,2,3]}').subarray(0, 20);
  test.each([
    [
      'GOAWAY and then a reset',
      '{"items":[',
      {},
      ({ stream }, wire) => [goAway(stream.session), stream.session.ping(wire.reset)],
    ],
    ['RST_STREAM CANCEL', '{"items":[', {}, ({ stream }) => stream.close(constants.NGHTTP2_CANCEL)],
    ['a clean end of half a gzip stream', half, { 'content-encoding': 'gzip' }, ({ stream }) => stream.end()],
    ['a clean end of HTML', '<html>', {}, ({ stream }) => stream.end()],
  ])('after %s', async (_, start, headers, cut) => {
    const { read, script, wire } = await rig();
    script.push((request, response) =>
      response.writeHead(200, headers).write(start, () => cut(request, wire)),
    );
    await expect(read()).rejects.toMatchObject({ name: 'TransportError' });
    expect(await read()).toEqual(OK);
    expect(wire.dials).toBe(2);
  });
});

describe('a watch', () => {
  test('holds up no request after a GOAWAY', async () => {
    const { read, watch, server, discarded } = await rig({ pingTimeoutMs: 100_000 });
    await read();
    const { response, ended } = await watch();
    server.sessions.forEach(goAway);
    await until('the GOAWAYs', () => discarded.length === 2);
    expect(await read()).toEqual(OK);
    response.end();
    expect(await ended).toBe('clean');
  });

  test('ends after a GOAWAY and then a black hole', async () => {
    const { watch, wire, discarded } = await rig();
    const { session, ended } = await watch();
    goAway(session);
    await until('the GOAWAY', () => discarded.includes('goaway'));
    wire.blackHole();
    expect(await ended).toMatchObject({ kind: 'ping' });
    await until('the socket to close', () => wire.open() === 0);
  });

  test('holds up no request over HTTP/1.1, and neither does a hung request', async () => {
    const { read, watch, script, seen, protocols } = await rig({ http1: true });
    await watch();
    script.push(hang);
    read().catch(() => {});
    await until('the hung request', () => seen.length === 2);
    expect(await Promise.all([read(), read()])).toEqual([OK, OK]);
    expect(new Set(protocols)).toEqual(new Set(['HTTP/1.1']));
  });

  test('shares a connection with as many others as the server allows', async () => {
    const { watch, wire } = await rig({ settings: { maxConcurrentStreams: 4 } });
    const watches = [];
    for (const _ of range(0, 10)) watches.push(await watch());
    expect(wire.dials).toBe(3);
    wire.blackHole();
    expect(await Promise.all(watches.map(async ({ ended }) => (await ended).kind))).toEqual(
      Array(10).fill('ping'),
    );
  });

  test('that is given up leaves its connection to the others, and the last one closes it', async () => {
    const { watch, wire } = await rig();
    const ending = new AbortController();
    const [first, second] = [await watch(100_000, ending.signal), await watch()];
    ending.abort();
    await once(first.response, 'close');
    const third = await watch();
    for (const { response } of [second, third]) response.end();
    expect([await second.ended, await third.ended, wire.dials]).toEqual(['clean', 'clean', 1]);
    await until('the socket to close', () => wire.open() === 0);
  });

  test.each([
    ['RST_STREAM CANCEL', ({ response }) => response.stream.close(constants.NGHTTP2_CANCEL)],
    ['GOAWAY and then a reset', ({ session }, wire) => [goAway(session), session.ping(wire.reset)]],
    ['a closed socket', (_, wire) => wire.end()],
  ])('that is cut between lines by %s has not ended cleanly', async (_, cut) => {
    const { watch, wire } = await rig();
    const opened = await watch();
    cut(opened, wire);
    expect(await opened.ended).toMatchObject({ name: 'TransportError' });
  });

  test('ends at its deadline, though the server answers PINGs', async () => {
    const { watch } = await rig();
    expect(await (await watch(1500)).ended).toMatchObject({ kind: 'deadline' });
  });

  test('never hands over half a line', async () => {
    const { response, lines, ended } = await (await rig()).watch();
    response.end('{"type":"DEL');
    expect(await ended).toMatchObject({ kind: 'bad-body' });
    expect(lines).toEqual(['first\n']);
  });
});

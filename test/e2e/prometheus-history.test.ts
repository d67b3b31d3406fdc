// `replay` and `recommend` against a real Prometheus.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { asCsv } from '../../bench/histories.ts';
import { runNanny } from '../support/nanny.ts';
import { createNamespace } from '../support/objects.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { range } from '../support/wait.ts';

const cluster = useCluster();
const NOW = 60 * Math.floor(Date.now() / 60_000);
/** Longer than one request can give. */
const MINUTES = range(-8 * 1440, -60);
const nodesAt = (minute) => 2 + (Math.floor(-minute / 1000) % 4);
const mebibytesAt = (minute) => 100 + 20 * nodesAt(minute);
const samples = (value, when = () => true) =>
  MINUTES.filter(when).map((minute) => [NOW + 60 * minute - 1, value(minute)]);
const labels = (pod) => `{namespace="dns",pod="${pod}",container="main"}`;

const prometheus = {};
beforeAll(async () => {
  const memory = (minute) => mebibytesAt(minute) * 2 ** 20;
  const started = await startPrometheus({
    backfill: {
      [`container_memory_working_set_bytes${labels('addon-7d9c5b6f4d-x2x9k')}`]: samples(
        memory,
        (minute) => minute < -4000,
      ),
      [`container_memory_working_set_bytes${labels('addon-5f6d8c7b9-q4wzn')}`]: samples(
        memory,
        (minute) => minute > -4100,
      ),
      [`container_memory_working_set_bytes${labels('addon-worker-5f6d8c7b9-zx2x9')}`]: samples(() => 2 ** 33),
      [`container_cpu_usage_seconds_total${labels('addon-5f6d8c7b9-q4wzn')}`]: samples(
        (minute) => 6 * (minute + 20_000),
      ),
      ...Object.fromEntries(
        range(0, 5).map((node) => [
          `kube_node_info{node="${node}"}`,
          samples(
            () => 1,
            (minute) => node < nodesAt(minute),
          ),
        ]),
      ),
    },
  });
  Object.assign(prometheus, started);
}, 240_000);
afterAll(() => prometheus.stop?.());

const NAMES = ['--namespace=dns', '--target=deployment/addon', '--container=main'];
const recommend = (...args) => runNanny(['recommend', ...NAMES, ...args]);

test('it gives the formula that a file of the same history gives', async () => {
  const rows = MINUTES.map((minute) => ({
    at: 1000 * (NOW + 60 * minute),
    counts: { nodes: nodesAt(minute) },
    memory: mebibytesAt(minute) * 2 ** 20,
  }));
  const fromFile = await recommend(`--history=${scratchFile(asCsv(rows))}`);
  const { status, stdout, stderr } = await recommend(
    `--prometheus=${prometheus.url.replace('//', '//user:secret@')}/`,
  );
  const formulaIn = (policy) => /memory: \{base: (\d+)Mi, perNode: (\d+)Ki/.exec(policy).slice(1).map(Number);
  expect(status, stderr).toBe(0);
  for (const [index, amount] of formulaIn(stdout).entries())
    expect(amount / formulaIn(fromFile.stdout)[index]).toBeCloseTo(1, 1);
  expect(stdout).toMatch(/cpu: \{base: 12[56]m/);
  expect(stderr).toMatch(/over (7\.9|8) days/);
  expect(stderr).not.toContain('secret');
});

test('replay reads it too, for the span that is asked', async () => {
  const until = new Date(1000 * (NOW - 86_400)).toISOString();
  const span = ['--since=2h', `--until=${until}`];
  const { stdout } = await runNanny([
    'replay',
    ...NAMES,
    `--prometheus=${prometheus.url}`,
    ...span,
    '--memory=100Mi',
    '-o=json',
  ]);
  expect(JSON.parse(stdout).minutesDown).toBe(121);
});

test.each([
  [
    () => [`--prometheus=${prometheus.url}`, '--container=typo'],
    2,
    'check --namespace, --target, --container',
  ],
  [() => [`--prometheus=${prometheus.url}/wrong`], 1, 'answered with 404'],
  [() => [`--prometheus=${cluster.url}`], 1, 'cannot be read'],
  [() => ['--prometheus=user:secret@host'], 2, '--prometheus: is neither a URL nor a Service'],
])('trouble %# is explained', async (args, code, message) => {
  const { status, stdout, stderr } = await recommend(...args());
  expect([status, stdout, stderr]).toEqual([code, '', expect.stringContaining(message)]);
  expect(stderr).not.toContain('secret');
});

// The API server proxies to no loopback address, so the real one shows that the request reaches the Service's proxy.
test("a Service is asked through the API server's proxy", async () => {
  const namespace = await createNamespace(cluster);
  const account = await namespace.createAccount([
    { apiGroups: [''], resources: ['services/proxy'], resourceNames: ['prometheus:web'], verbs: ['get'] },
  ]);
  const ports = [{ name: 'web', port: 9090 }];
  await cluster.call('POST', `${namespace.core}/services`, {
    metadata: { name: 'prometheus' },
    spec: { ports },
  });
  await cluster.call('POST', `${namespace.core}/endpoints`, { metadata: { name: 'prometheus' } });
  const through = (server) =>
    recommend(
      `--prometheus=${namespace.name}/prometheus:web`,
      `--kubeconfig=${cluster.kubeconfig({ token: account.token }, server)}`,
    );
  const { status, stderr } = await through({});
  expect([status, stderr]).toEqual([1, expect.stringContaining('no endpoints available')]);

  const prefix = `${namespace.core}/services/prometheus%3Aweb/proxy`;
  expect(account.requests()[0].uri).toContain(`${prefix}/api/v1/query_range?query=`);
  const proxy = await startProxyTo(prometheus.url, prefix);
  expect((await through({ server: proxy })).stdout).toContain('perNode');
});

async function startProxyTo(url, prefix) {
  const server = createServer(async (request, response) => {
    const answer = await fetch(url + request.url.slice(prefix.length));
    response.writeHead(answer.status).end(await answer.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

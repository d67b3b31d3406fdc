// Which series of a real Prometheus count as a container's history, and how the server is reached.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { runNanny } from '../support/nanny.ts';
import { createPki } from '../support/pki.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { untilTestEnds } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { range } from '../support/wait.ts';

const NOW = 60 * Math.floor(Date.now() / 60_000);
const MI = 2 ** 20;

/** The values of a series share the last ten hours equally. `undefined` is no sample. */
async function prometheusWith(series, flags = []) {
  const spread = (values) =>
    range(0, 600)
      .map((minute) => [NOW - 60 * (600 - minute) - 1, values[Math.floor((minute * values.length) / 600)]])
      .filter(([, value]) => value !== undefined);
  const backfill = Object.fromEntries(Object.entries(series).map(([name, values]) => [name, spread(values)]));
  return untilTestEnds(await startPrometheus({ backfill, flags })).url;
}

const pod = (name, more = '') => `namespace="shop",pod="${name}"${more}`;
const API = pod('api-7d9c5b6f4d-x2x9k', ',container="app"');
const memory = (labels) => `container_memory_working_set_bytes{${labels}}`;
const nodes = (from, to, values, more = '') =>
  Object.fromEntries(range(from, to).map((node) => [`kube_node_info{node="n${node}"${more}}`, values]));
/** 200Mi at 4 nodes, and 300Mi at 8. */
const growing = (labels = API, more = '') => ({
  ...nodes(0, 4, [1], more),
  ...nodes(4, 8, [undefined, 1], more),
  [memory(labels + more)]: [200 * MI, 300 * MI],
});
const FITS = 'within 200Mi at 4 nodes and 300Mi at 8';

const recommend = (url, ...flags) =>
  runNanny([
    'recommend',
    '-n=shop',
    '--target=deployment/api',
    '--container=app',
    '--since=11h',
    `--prometheus=${url}`,
    ...flags,
  ]);

test("a workload whose name begins alike is left out, by the shape of its pods' names", async () => {
  const url = await prometheusWith({
    ...growing(),
    [memory(pod('api-worker-5f6d8c7b9-q4wzn', ',container="app"'))]: [3e9],
  });
  expect((await recommend(url)).stderr).toContain(FITS);
});

test('owners decide where the store has them, whatever the names are', async () => {
  const lookalike = 'api-5f6d8c7b9-q4wzn';
  const url = await prometheusWith({
    ...growing(pod('renamed', ',container="app"')),
    [`kube_pod_owner{${pod('renamed')},owner_kind="ReplicaSet",owner_name="adopted"}`]: [1],
    'kube_replicaset_owner{namespace="shop",replicaset="adopted",owner_kind="Deployment",owner_name="api"}': [
      1,
    ],
    [memory(pod(lookalike, ',container="app"'))]: [3e9],
    [`kube_pod_owner{${pod(lookalike)},owner_kind="DaemonSet",owner_name="api-5f6d8c7b9"}`]: [1],
  });
  expect((await recommend(url)).stderr).toContain(FITS);
});

test("Calico's pods are found, though they do not bear the name of their resource", async () => {
  const url = await prometheusWith(
    growing('namespace="calico-system",pod="calico-typha-7d9c5b6f4d-x2x9k",container="calico-typha"'),
  );
  const typha = ['--target=installations.operator.tigera.io/default', '--container=calico-typha'];
  expect((await recommend(url, ...typha)).stderr).toContain(FITS);
});

const TWO_CLUSTERS = {
  ...growing(API, ',cluster="small"'),
  ...nodes(0, 40, [1], ',cluster="large"'),
  [memory(`${API},cluster="large"`)]: [1100 * MI],
};

test('two clusters in one store are two histories, and a label chooses one', async () => {
  const url = await prometheusWith(TWO_CLUSTERS);
  expect((await recommend(url)).stderr).toContain('within 200Mi at 4 nodes and 1.1Gi at 40');
  expect((await recommend(url, '--series-label=cluster=small')).stderr).toContain(FITS);
});

test('a kill that fell between scrapes raises the limit, and a history with no start is warned of', async () => {
  const url = await prometheusWith({
    ...growing(),
    [`kube_pod_container_resource_limits{${API},resource="memory"}`]: [512 * MI],
    [`kube_pod_container_status_restarts_total{${API}}`]: [0, 1, 2, 2],
    [`kube_pod_container_status_last_terminated_reason{${API},reason="OOMKilled"}`]: [undefined, 1, 1, 1],
  });
  const { stdout, stderr } = await recommend(url);
  expect(load(stdout).targets[0].containers.app.memory.limit).toEqual({ base: '1024Mi' });
  expect(stderr).toContain('OOM-killed 2 times, at up to 512Mi');
  expect(stderr).not.toContain('no start');
  expect((await recommend(await prometheusWith(growing()))).stderr).toContain('no start of the container');
});

test('nodes are counted once, and as the filters say', async () => {
  const url = await prometheusWith({
    ...growing(),
    ...nodes(0, 4, [1], ',instance="second"'),
    ...nodes(8, 10, [1]),
    'kube_node_spec_unschedulable{node="n8"}': [1],
    'kube_node_labels{node="n9",label_pool="batch"}': [1],
  });
  const { stderr } = await recommend(url, '--node-selector=pool!=batch', '--skip-nodes=unschedulable');
  expect(stderr).toContain(FITS);
});

test('a server that refuses so many samples is asked for shorter spans', async () => {
  expect((await recommend(await prometheusWith(growing(), ['--query.max-samples=2000']))).stderr).toContain(
    FITS,
  );
});

test("a gateway gets the token, the headers and the URL's parameters, and no output does", async () => {
  const [url, pki, seen] = [await prometheusWith(growing()), createPki(), []];
  const gateway = createServer({ cert: pki.server.cert, key: pki.server.key }, async (request, response) => {
    const { authorization, 'x-scope-orgid': tenant } = request.headers;
    if (authorization !== 'Bearer sesame') return response.writeHead(401).end(`not ${authorization}`);
    seen.push(`${tenant} ${new URL(request.url, url).searchParams.get('extra_label')}`);
    response.end(await (await fetch(url + request.url)).text());
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void gateway.close());
  const through = (...flags) =>
    recommend(`https://127.0.0.1:${gateway.address().port}?extra_label=a=b`, ...flags);
  const [ca, token] = [
    `--prometheus-ca-file=${pki.ca.certPath}`,
    (text) => `--prometheus-token-file=${scratchFile(text)}`,
  ];

  expect((await through()).stderr).toContain('--prometheus-ca-file');
  expect((await through(ca)).stderr).toContain('give --prometheus-token-file');
  expect((await through(ca, token('barley'))).stderr).toContain('401: not Bearer ***');
  const { stdout, stderr } = await through(
    ca,
    token('sesame\r\n'),
    '--prometheus-header=X-Scope-OrgID: shop',
  );
  expect(stderr).toContain(FITS);
  expect(stdout + stderr).not.toContain('sesame');
  expect([...new Set(seen)]).toEqual(['shop a=b']);
});

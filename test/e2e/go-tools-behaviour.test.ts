import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { LIVELY_GAUGES, untilGauge } from '../support/cluster.ts';
import { nannyConfiguration, readFixture } from '../support/fixtures.ts';
import { OWN_PORTS, startNanny } from '../support/nanny.ts';
import {
  both,
  container,
  LEAST_RULES,
  LIST_NODES,
  PATCH_WORKLOADS,
  rule,
  setNodes,
} from '../support/objects.ts';
import { ADDON, SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { mountedVolume } from '../support/scratch.ts';

const cluster = useCluster({ flags: LIVELY_GAUGES });
const READ_METRICS = { nonResourceURLs: ['/metrics'], verbs: ['get'] };

const AT_20_NODES = [
  both({ cpu: '100m', memory: '200Mi' }),
  both({ cpu: '42m', memory: '59Mi' }),
  both({ cpu: '52m', memory: '136Mi' }),
  both({ cpu: '700m', memory: '400Mi' }),
  both({ cpu: '140m', memory: '750Mi' }),
  both({ cpu: '138m', memory: '720Mi' }),
  { requests: { memory: '150Mi' } },
  { requests: { cpu: '280m' } },
];

test.each(
  readFixture('real-deployments.jsonl').map((line, index) => ({ ...line, expected: AT_20_NODES[index] })),
)('$origin works under exactly its own rules', async ({ command: [, ...args], config, rules, expected }) => {
  const flag = (name) => args.find((arg) => arg.startsWith(`--${name}=`))?.split('=')[1];
  const [kind, name] = flag('target')?.split('/') ?? ['deployment', flag('deployment')];
  const pod = { containers: [container(flag('target') ? name : (flag('container') ?? 'pod-nanny'))] };
  const { namespace, access } = await setScene(cluster, { nodes: 20, rules, workload: null });
  const home = flag('namespace') ?? namespace.name;
  const workload = await namespace.createWorkload({ kind, name, pod, namespace: home });
  if (flag('use-metrics')) await untilGauge(cluster, 'nodes', 20);

  const volume = mountedVolume({ [basename(flag('config-file') ?? 'NannyConfiguration')]: config });
  const mounted = args.map((arg) => arg.replace('/etc/config', volume.path));
  const nanny = untilTestEnds(
    startNanny([...mounted, ...OWN_PORTS], {
      ...access,
      env: { MY_POD_NAMESPACE: namespace.name, MY_POD_NAME: 'a-pod' },
    }),
  );

  await nanny.untilLog(/^resized/);
  expect(await workload.resources()).toEqual(expected);
  expect(nanny.logs().filter(({ level }) => level === 'error')).toEqual([]);
});

test('it follows the cluster with one single-item request a poll, and says only what changed', async () => {
  const { start, addon, account, namespace } = await setScene(cluster);
  const nanny = start(SIZED_ADDON);
  await addon.untilCpu('130m');
  await nanny.polls(2);
  const lines = nanny.logs().length;
  await nanny.polls(5);
  expect(nanny.logs()).toHaveLength(lines);
  expect(account.requests('patch')).toHaveLength(1);
  expect(new Set(account.requests('list').map(({ uri }) => uri))).toEqual(new Set(['/api/v1/nodes?limit=1']));

  await setNodes(cluster, 2);
  expect(await nanny.untilLog(/^resized .* for 2 nodes/)).toMatchObject({
    level: 'info',
    target: `${namespace.name}/deployment/addon`,
    counts: { nodes: 2 },
    reason: 'the cpu limit of 130m in main is too high',
    changes: ['limits', 'requests'].map((field) => ({
      container: 'main',
      field,
      resource: 'cpu',
      from: '130m',
      to: '120m',
    })),
  });
  expect(await nanny.metric('pod_nanny_connections_opened_total')).toBe(1);
  expect(await nanny.get('/health-check')).toEqual({ status: 200, text: 'OK' });
});

test('it pages when the server gives no count', async () => {
  const { once, addon, proxy } = await setScene(cluster, { nodes: 260, via: 'api' });
  proxy.intercept = async ({ url, real, reply }) =>
    url.endsWith('limit=1') && reply(200, (await real()).replace(/,"remainingItemCount":\d+/, ''));
  await once(SIZED_ADDON);
  expect(await addon.cpu()).toBe('2700m');
  expect(proxy.requests.filter(({ url }) => url.includes('continue='))).toHaveLength(2);
});

test.each(['patch', 'update'])('with %s alone it changes what it manages and nothing else', async (verb) => {
  const resources = { requests: { memory: '7Mi' }, limits: { cpu: '1', 'example.com/gpu': '1' } };
  const pod = {
    containers: [
      container('first', both({ cpu: '1m' })),
      container('main', resources, { env: [{ name: 'A', value: 'b' }] }),
    ],
  };
  const { once, addon } = await setScene(cluster, {
    rules: [LIST_NODES, rule('deployments', `get ${verb}`, 'apps')],
    workload: { pod },
  });
  const { spec } = await addon.read();

  expect((await once(SIZED_ADDON, '--cpu-limit=none')).status).toBe(0);
  spec.template.spec.containers[1].resources = {
    requests: { cpu: '130m', memory: '7Mi' },
    limits: { 'example.com/gpu': '1' },
  };
  const after = await addon.read();
  expect(after.spec).toEqual(spec);
  expect(after.metadata.managedFields.map(({ manager }) => manager)).toContain('pod-nanny');
});

test('an update sends back the fields that it does not know', async () => {
  const { once, proxy } = await setScene(cluster, {
    rules: [LIST_NODES, rule('deployments', 'get update', 'apps')],
    via: 'api',
  });
  const FUTURE = '"future":{"int64":9007199254740993},';
  let sent = '';
  proxy.intercept = async ({ method, url, body, real, reply }) => {
    if (method === 'PUT') sent = body;
    return (
      method === 'GET' &&
      url.endsWith('/addon') &&
      reply(200, (await real()).replace('"image":', `${FUTURE}"image":`))
    );
  };
  await once(SIZED_ADDON);
  expect(sent).toContain(FUTURE);
});

test('after a conflict it reads again and decides again', async () => {
  const { once, addon, proxy, account } = await setScene(cluster, { via: 'api' });
  proxy.intercept = async ({ method }) =>
    method === 'PATCH' && !(await addon.setResources(both({ cpu: '133m' })));
  expect((await once(SIZED_ADDON, '--threshold=5')).status).toBe(0);
  expect(await addon.cpu()).toBe('133m');
  expect(account.requests('patch').map(({ code }) => code)).toEqual([409]);
});

test('a mounted NannyConfiguration is reloaded, and a broken one changes nothing', async () => {
  const { start, addon } = await setScene(cluster);
  const volume = mountedVolume({ NannyConfiguration: nannyConfiguration('baseCPU: 1') });
  const nanny = start(SIZED_ADDON, `--config-dir=${volume.path}`);
  await addon.untilCpu('1030m');

  for (const text of ['baseCPU: [', '', undefined]) {
    volume.update({ NannyConfiguration: text });
    await nanny.polls(3);
  }
  expect([await addon.cpu(), await nanny.metric('pod_nanny_config_valid')]).toEqual(['1030m', 0]);
  expect(nanny.logs(/the last good one stays/)).toHaveLength(3);

  // Reloads are not reverts, however often they go back and forth.
  for (const base of [2, 1, 2, 1, 2, 1, 2, 1]) {
    volume.update({ NannyConfiguration: nannyConfiguration(`baseCPU: ${base}`) });
    await addon.untilCpu(`${base}030m`);
  }
  expect(await nanny.metric('pod_nanny_config_valid')).toBe(1);
});

test('a ConfigMap is read through the API, and while it cannot be, the flags do not apply', async () => {
  const { start, addon, account, namespace } = await setScene(cluster);
  const nanny = start(SIZED_ADDON, '--run-on-control-plane', '--nanny-config-map-name=sizes');
  await nanny.untilLog(/nothing changes: cannot get configmaps sizes/);
  expect(await nanny.get('/readyz')).toMatchObject({
    status: 503,
    text: expect.stringContaining('configmaps'),
  });
  expect(await addon.generation()).toBe(1);

  await account.grant([rule('configmaps', 'get')]);
  await addon.untilCpu('130m');
  await cluster.call('POST', `${namespace.core}/configmaps`, {
    metadata: { name: 'sizes' },
    data: { NannyConfiguration: nannyConfiguration('cpuPerNode: 1') },
  });
  await addon.untilCpu('3100m');
  await cluster.call('DELETE', `${namespace.core}/configmaps/sizes`);
  await nanny.untilLog(/is gone/);
  await nanny.polls(2);
  expect(await addon.cpu()).toBe('3100m');
});

test('--use-metrics counts nodes, or pods, with no right to list them', async () => {
  const { once, addon, namespace } = await setScene(cluster, {
    nodes: 7,
    rules: [READ_METRICS, PATCH_WORKLOADS],
  });
  await namespace.createPod('one', { spec: { containers: [container('a'), container('b')] } });
  await untilGauge(cluster, 'nodes', 7);
  await untilGauge(cluster, 'pods', 1);
  await once(SIZED_ADDON, '--use-metrics');
  expect(await addon.cpu()).toBe('170m');
  await once(SIZED_ADDON, '--use-metrics', '--scaling-mode=container-proportional');
  expect(await addon.cpu()).toBe('110m');
});

test.each([
  ['apiserver_storage_objects{resource="nodes"} 1e+01\n', '200m'],
  ['etcd_object_counts{resource="nodes"} 5\n', '150m'],
  [
    'apiserver_resource_objects{group="",resource="nodes"} -1\napiserver_storage_objects{resource="nodes"} 6\n',
    '160m',
  ],
  [
    'apiserver_resource_objects{group="metrics.k8s.io",resource="nodes"} 9\nx_etcd_object_counts{resource="nodes"} 9\n',
    '130m',
  ],
  ['apiserver_storage_objects{resource="nodes"} 0\n', '130m'],
  ['apiserver_storage_objects{resource="nodes"} -1\n', '130m'],
])('the gauges %j give %s, by listing if they must', async (gauges, cpu) => {
  const { once, addon, proxy } = await setScene(cluster, { via: 'api' });
  proxy.intercept = ({ url, reply }) => url === '/metrics' && reply(200, gauges);
  await once(SIZED_ADDON, '--use-metrics');
  expect(await addon.cpu()).toBe(cpu);
});

test('a forbidden gauge falls back to listing, and says so once', async () => {
  const { start, addon } = await setScene(cluster, { rules: LEAST_RULES });
  const nanny = start(SIZED_ADDON, '--use-metrics');
  await addon.untilCpu('130m');
  await nanny.polls(3);
  expect(nanny.logs(/listing nodes to count them.*nonResourceURLs: \["\/metrics"\]/)).toHaveLength(1);
});

test('a delay holds its own direction only, and is counted as addon-resizer counts it', async () => {
  const { start, addon } = await setScene(cluster, { workload: { resources: both({ cpu: '1m' }) } });
  const nanny = start(SIZED_ADDON, '--scale-down-delay=1h');
  await addon.untilCpu('130m');
  await setNodes(cluster, 2);
  await nanny.polls(3, 'scale_up_down_delay');
  expect(await addon.cpu()).toBe('130m');
  expect(nanny.logs(/the scale-down delay has not passed/)).toHaveLength(1);
});

test('a delayed resize happens in the end', async () => {
  const { start, addon } = await setScene(cluster, { workload: { resources: both({ cpu: '1m' }) } });
  const startedAt = performance.now();
  start(SIZED_ADDON, '--scale-up-delay=2s');
  await addon.untilCpu('130m');
  expect(performance.now() - startedAt).toBeGreaterThan(2000);
});

test("cpvpa's file is reloaded, and its cores are the nodes' capacity", async () => {
  const { start, addon } = await setScene(cluster, {
    rules: [LIST_NODES, rule('daemonsets', 'patch', 'apps')],
    workload: { kind: 'DaemonSet' },
  });
  const config = (step) =>
    JSON.stringify({ main: { requests: { cpu: { base: '10m', step, coresPerStep: 5 } } } });
  const volume = mountedVolume({ sizes: config('1m') });
  start('--target=DaemonSet/addon', `--config-file=${volume.path}/sizes`);
  await addon.untilCpu('13m');
  volume.update({ sizes: config('2m') });
  await addon.untilCpu('16m');
  expect(await addon.resources()).toEqual({ requests: { cpu: '16m' } });
});

test('--dry-run decides and logs, and writes nothing at all', async () => {
  const { start, account } = await setScene(cluster);
  const nanny = start(ADDON, '--cpu=1', '--dry-run', '--leader-election-enable');
  await nanny.polls(3);
  expect(nanny.logs(/would resize .*unset -> 1.*dry run/)).toHaveLength(1);
  expect(new Set(account.requests().map(({ verb }) => verb))).toEqual(new Set(['get', 'list']));
});

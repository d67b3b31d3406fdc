import { describe, expect, test } from 'vitest';
import { OWN_PORTS, startNanny } from '../support/nanny.ts';
import { container, LEAST_RULES, node, PATCH_WORKLOADS, rule, setNodes } from '../support/objects.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster();
const rules = [rule('nodes pods', 'list watch'), PATCH_WORKLOADS];
const FILTERED = [...SIZED_ADDON, '--node-selector=type!=virtual'];
const watching = ({ url }) => url.includes('watch=true');

test('filters choose the nodes, and after one list a watch keeps the tally', async () => {
  const { start, addon, account } = await setScene(cluster, { rules });
  const others = [
    node('virtual', { labels: { type: 'virtual' } }),
    node('cordoned', { spec: { unschedulable: true } }),
    node('tainted', { spec: { taints: [{ key: 'example.com/spot', effect: 'NoSchedule' }] } }),
    node('sick', { ready: 'Unknown' }),
  ];
  for (const other of others) await cluster.call('POST', '/api/v1/nodes', other);
  start(FILTERED, '--skip-nodes=not-ready,unschedulable', '--skip-taints=example.com/spot');
  await addon.untilCpu('130m');

  const steps = [
    ['virtual', { metadata: { labels: { type: 'real' } } }, '140m'],
    ['cordoned', { spec: { unschedulable: false } }, '150m'],
    ['tainted', { spec: { taints: null } }, '160m'],
    ['sick/status', { status: node('').status }, '170m'],
    ['node-0', { spec: { unschedulable: true } }, '160m'],
  ];
  for (const [path, patch, cpu] of steps) {
    await cluster.call('PATCH', `/api/v1/nodes/${path}`, patch);
    await addon.untilCpu(cpu);
  }
  expect(account.requests('list', 'nodes')).toHaveLength(1);
  expect(account.requests('watch')).toMatchObject([
    { uri: expect.stringMatching(/allowWatchBookmarks=true.*timeoutSeconds=[3-6]\d\d&/) },
  ]);
});

test('containers are those of unfinished pods: regular, init and ephemeral', async () => {
  const { start, addon, namespace, account } = await setScene(cluster, { rules });
  const nanny = start(SIZED_ADDON, '--scaling-mode=container-proportional');
  await nanny.untilLog(/count of containers is zero/);
  await namespace.createPod('done', { status: { phase: 'Succeeded' } });
  await namespace.createPod('one');
  await namespace.createPod('three', {
    spec: { containers: [container('a'), container('b')], initContainers: [container('c')] },
  });
  await addon.untilCpu('140m');
  await cluster.call('PATCH', `${namespace.core}/pods/one/ephemeralcontainers`, {
    spec: { ephemeralContainers: [container('debug')] },
  });
  await addon.untilCpu('150m');
  await cluster.call('PATCH', `${namespace.core}/pods/three/status`, { status: { phase: 'Failed' } });
  await addon.untilCpu('120m');
  expect(account.requests('list').map(({ resource }) => resource)).toEqual(['pods']);
});

test('without the watch verb it lists on each poll, in the lightest form, and says so once', async () => {
  const { start, addon, proxy } = await setScene(cluster, { rules: LEAST_RULES, via: 'api' });
  const forms = new Set();
  proxy.intercept = ({ url, headers }) =>
    url.includes('/nodes') &&
    !forms.add(`${headers.accept.match(/as=(\w+)/)[1]} ${headers['accept-encoding']}`);
  const nanny = start(FILTERED);
  await addon.untilCpu('130m');
  await setNodes(cluster, 260);
  await addon.untilCpu('2700m');
  expect(nanny.logs(/listing on every poll.*verbs: \["watch"\]/)).toHaveLength(1);
  expect(proxy.requests.filter(watching)).toHaveLength(1);
  expect([...forms]).toEqual(['PartialObjectMetadataList gzip', 'PartialObjectMetadata gzip']);
});

describe('the count ends up right, with nodes changed meanwhile, after', () => {
  const line = (event) => `${JSON.stringify(event)}\n`;
  const FAULTS = [
    ['a silent watch', 1, ({ response }) => response.writeHead(200).write('')],
    ['a watch that is never answered', 1, () => {}],
    ['a 410', 2, ({ refuse }) => refuse(410)],
    [
      'an ERROR event',
      2,
      ({ reply }) =>
        reply(200, line({ type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old' } })),
    ],
    ['half a line', 1, ({ reply }) => reply(200, '{"type":"DELETED","object":{"metadata":{"uid"')],
    ['a line that is no event', 1, ({ reply }) => reply(200, '{}\n')],
  ];

  test.each(FAULTS)('%s', async (_, lists, fault) => {
    const { start, addon, proxy, account } = await setScene(cluster, { rules, via: 'api' });
    proxy.intercept = async (exchange) => {
      if (!watching(exchange)) return false;
      proxy.intercept = undefined;
      await cluster.call('POST', '/api/v1/nodes', node('meanwhile'));
      fault(exchange);
      return true;
    };
    start(FILTERED, '--watch-timeout=2s');
    await addon.untilCpu('140m');
    await cluster.call('DELETE', '/api/v1/nodes/node-0');
    await addon.untilCpu('130m');
    expect(account.requests('list', 'nodes')).toHaveLength(lists);
  });

  test('watches that close at once, during which it backs off and changes nothing', async () => {
    const { start, addon, proxy } = await setScene(cluster, { rules, via: 'api' });
    // The first watch stays open for the first resize, which may read the count more than once.
    const firstResize = Promise.withResolvers();
    proxy.intercept = async (exchange) => {
      if (!watching(exchange)) return false;
      exchange.response.writeHead(200).write('');
      await firstResize.promise;
      return exchange.response.end();
    };
    const nanny = start(FILTERED);
    await addon.untilCpu('130m');
    firstResize.resolve();
    await nanny.untilLog(/the watch on nodes is down/);
    await setNodes(cluster, 5);
    await addon.setResources({ requests: { cpu: '1m' } });
    await until('five more watches', () => proxy.requests.filter(watching).length >= 6);
    const watches = proxy.requests.filter(watching).slice(1);
    expect(watches[4].at - watches[0].at).toBeGreaterThan(2000);
    expect(await addon.cpu()).toBe('1m');

    proxy.intercept = undefined;
    await addon.untilCpu('150m');
    await nanny.untilLog(/^resized .* for 5 nodes/);
    expect(nanny.logs(/^resized/).map(({ counts }) => counts.nodes)).toEqual([3, 5]);
  });

  test('watches that are all silent, as behind a proxy that buffers them', async () => {
    const { access, addon, proxy } = await setScene(cluster, { rules, via: 'api' });
    proxy.intercept = ({ url, response }) => watching({ url }) && response.writeHead(200);
    const hurried = scratchFile(
      'const { uptime } = process; process.uptime = () => 100 * uptime();',
      'clock.cjs',
    );
    const flags = [...FILTERED, ...OWN_PORTS, '--poll-period=100', '--watch-timeout=1s'];
    untilTestEnds(startNanny(flags, { ...access, env: { NODE_OPTIONS: `--require ${hurried}` } }));
    await addon.untilCpu('130m');
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
  });

  test.each(['a black hole', 'a server restart'])('%s', async (fault) => {
    const { start, addon, proxy } = await setScene(cluster, { rules, via: 'tcp' });
    const nanny = start(FILTERED);
    await nanny.polls(3, 'resources_within_limits');
    proxy.newConnections = 'reset';
    if (fault === 'a black hole') proxy.blackHole();
    else await cluster.apiServer.stop().then(() => cluster.startApiServer());
    await setNodes(cluster, 6);
    await nanny.polls(1, 'error_getting_count');
    proxy.newConnections = 'pass';
    await addon.untilCpu('160m');
  });
});

test('a watched count does not survive a restore of etcd', async () => {
  const { start, addon, account } = await setScene(cluster, { rules, nodes: 20 });
  const nanny = start(FILTERED);
  await addon.untilCpu('300m');
  const restore = cluster.backUp();
  await setNodes(cluster, 5);
  await addon.untilCpu('150m');
  await nanny.polls(2, 'resources_within_limits');

  await restore();
  const writes = account.requests('patch').length;
  await nanny.polls(5, 'resources_within_limits');
  expect([await addon.cpu(), account.requests('patch').length]).toEqual(['300m', writes]);
  await setNodes(cluster, 21);
  await addon.untilCpu('310m');
});

test('a watch that ends costs no list, and one that fails is trusted again only after an event or a list', async () => {
  const { start, addon, proxy, account } = await setScene(cluster, { rules, via: 'api' });
  const watches = [];
  proxy.intercept = (exchange) => watching(exchange) && watches.push(exchange.response.writeHead(200));
  const nanny = start(FILTERED);
  await addon.untilCpu('130m');
  const endWatch = async (lastWords) => {
    await nanny.polls(12, 'resources_within_limits');
    const count = watches.length;
    watches.at(-1).end(lastWords);
    await until('another watch', () => watches.length > count);
    await nanny.polls(3, 'resources_within_limits');
    return account.requests('list', 'nodes').length;
  };
  expect([await endWatch(''), await endWatch('{"type":')]).toEqual([1, 2]);
});

describe('a long list is not thrown away', () => {
  const paging = ({ url }) => url.includes('continue=');
  const BY_STATE = [...SIZED_ADDON, '--skip-nodes=not-ready'];
  const throttle = ({ reply }) =>
    reply(429, 'Too many requests, please try again later.', { 'retry-after': '1' });

  test('when some of its pages are throttled', async () => {
    const { once, addon, proxy } = await setScene(cluster, { rules, via: 'api', nodes: 260 });
    proxy.intercept = (exchange) => paging(exchange) && proxy.requests.length % 3 === 0 && throttle(exchange);
    await once(BY_STATE);
    expect(await addon.cpu()).toBe('2700m');
    const [, , throttled, repeated] = proxy.requests;
    expect([repeated.url, repeated.at - throttled.at >= 1000]).toEqual([throttled.url, true]);
  });

  test('but a page is repeated only so often, and throttling is called that', async () => {
    const { once, proxy } = await setScene(cluster, { rules, via: 'api', nodes: 60 });
    proxy.intercept = (exchange) => paging(exchange) && throttle(exchange);
    expect((await once(BY_STATE)).stdout).toContain('the server is throttling requests (429)');
    expect(proxy.requests.filter(paging)).toHaveLength(10);
  });
});

import { describe, expect, test } from 'vitest';
import { OWN_PORTS, startNanny } from '../support/nanny.ts';
import { both, LEAST_RULES, LIST_NODES, rule, setNodes } from '../support/objects.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { installWebhook } from '../support/webhook.ts';

const cluster = useCluster();
const gaps = (requests) => requests.slice(1).map(({ at }, index) => at - requests[index].at);
const counting = ({ url }) => url.includes('/nodes');

describe('the connection', () => {
  test.each([
    ['reset', 'reset'],
    ['blackHole', 'ping'],
  ])('heals after a %s without losing a poll', async (fault, cause) => {
    const { start, addon, proxy } = await setScene(cluster, { via: 'tcp' });
    const nanny = start(SIZED_ADDON);
    await nanny.polls(2, 'resources_within_limits');
    proxy[fault]();
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
    expect(await nanny.metric('pod_nanny_connections_discarded_total', { cause })).toBe(1);
    expect(nanny.logs().filter(({ level }) => level !== 'info')).toEqual([]);
  });

  test('heals after the API server is killed, soon even at a five-minute period', async () => {
    const { start, addon } = await setScene(cluster);
    const running = start(SIZED_ADDON);
    await addon.untilCpu('130m');
    await cluster.apiServer.stop();
    const patient = start('--deployment=addon', '--container=main', '--memory=1Mi', '--poll-period=300000');
    await running.polls(3, 'error_getting_count');
    expect((await running.get('/healthz')).status).toBe(200);
    expect(await patient.get('/readyz')).toMatchObject({
      status: 503,
      text: expect.stringContaining('ECONNREFUSED'),
    });

    await cluster.startApiServer();
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
    await patient.untilLog(/^resized/);
    await running.untilLog(/^counting nodes: recovered/);
    expect(running.logs(/^counting nodes failed.*ECONNREFUSED/)).toHaveLength(1);
    expect(running.logs(/^counting nodes: recovered/)).toHaveLength(1);
    await until('readiness', async () => (await patient.get('/readyz')).status === 200);
  });
});

describe('a failed read changes nothing', () => {
  const withoutCount = async (real) => (await real()).replace(/,"remainingItemCount":\d+/, '');
  const laterPage = (fault) => async (exchange) =>
    exchange.url.includes('continue=')
      ? fault(exchange)
      : exchange.reply(200, await withoutCount(exchange.real));
  const FAULTS = {
    'a 500': ({ refuse }) => refuse(500),
    'a timeout': () => true,
    'a cut body': ({ cut }) => cut(),
    'an empty body': ({ reply }) => reply(200, ''),
    "a proxy's page": ({ reply }) => reply(200, '<html>Sign in</html>'),
    "a proxy's 404": ({ reply }) => reply(404, '<html>Not found</html>'),
    'other JSON': ({ reply }) => reply(200, { items: [{}] }),
  };
  const LIST_FAULTS = {
    'a later page that fails': laterPage(FAULTS['a 500']),
    'a later page that expires': laterPage(({ refuse }) => refuse(410)),
  };

  test.each([
    ...Object.entries({ ...FAULTS, ...LIST_FAULTS }).map(([name, fault]) => ['/nodes', name, fault]),
    ...Object.entries(FAULTS).map(([name, fault]) => ['/deployments/', name, fault]),
  ])('%s: %s', async (path, _, fault) => {
    const { once, addon, proxy } = await setScene(cluster, {
      via: 'api',
      workload: { resources: both({ cpu: '9' }) },
    });
    proxy.intercept = (exchange) =>
      exchange.method === 'GET' && exchange.url.includes(path) && fault(exchange);
    const nanny = await once(SIZED_ADDON, '--request-timeout=1500ms');
    expect([nanny.status, await addon.generation()]).toEqual([1, 1]);
    expect(nanny.logs()).toContainEqual(expect.objectContaining({ level: 'error' }));
  });

  test.each([
    '',
    'etcd_object_counts{resource="nodes"} -1\n',
    'etcd_object_counts{resource="nodes"} 0\n',
    'etcd_object_counts{resource="nodes"} 1',
  ])('the gauge %j, with no right to list', async (gauge) => {
    const { once, addon, proxy } = await setScene(cluster, { via: 'api', rules: LEAST_RULES.slice(1) });
    proxy.intercept = ({ url, reply }) => url === '/metrics' && reply(200, gauge);
    expect([(await once(SIZED_ADDON, '--use-metrics')).status, await addon.generation()]).toEqual([1, 1]);
  });

  test('zero nodes', async () => {
    const { start, addon } = await setScene(cluster, { nodes: 1 });
    const nanny = start(SIZED_ADDON);
    await addon.untilCpu('110m');
    await setNodes(cluster, 0);
    await nanny.polls(3, 'error_getting_count');
    expect(await addon.cpu()).toBe('110m');
    expect(nanny.logs(/zero, which is taken as unknown/)).toHaveLength(1);
  });
});

// These look at least waits, which a slow machine can only lengthen.
describe('it never spins', () => {
  test('an outage is retried after 250 ms, doubling to a second, less jitter', async () => {
    const { start, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ refuse }) => refuse(503);
    start(SIZED_ADDON, '--poll-period=1');
    await until('five polls', () => proxy.requests.filter(counting).length >= 5);
    for (const [index, least] of [175, 375, 775, 775].entries())
      expect(gaps(proxy.requests.filter(counting))[index]).toBeGreaterThan(least);
  });

  test('a ConfigMap and the census share their dials in an outage', async () => {
    const { start, addon, proxy } = await setScene(cluster, {
      via: 'tcp',
      rules: [...LEAST_RULES, rule('configmaps', 'get')],
    });
    const nanny = start(SIZED_ADDON, '--nanny-config-map-name=sizes');
    await addon.untilCpu('130m');
    await nanny.polls(1);
    proxy.newConnections = 'reset';
    proxy.reset();
    await nanny.polls(5, 'error_getting_count');
    expect(proxy.dials).toBeLessThanOrEqual((await nanny.outcomes('error_getting_count')) + 3);
  });

  test('Retry-After is honoured', async () => {
    const { start, addon, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ refuse }) => proxy.requests.length === 1 && refuse(429, { 'retry-after': '2' });
    start(SIZED_ADDON);
    await addon.untilCpu('130m');
    expect(gaps(proxy.requests)[0]).toBeGreaterThanOrEqual(2000);
  });

  test('conflicts are retried a bounded number of times', async () => {
    const { once, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ method, refuse }) => method === 'PATCH' && refuse(409);
    expect((await once(SIZED_ADDON)).status).toBe(1);
    expect(proxy.requests.filter(({ method }) => method === 'PATCH')).toHaveLength(4);
  });

  test('polls do not overlap, and do not bunch up after a pause', async () => {
    const { start, proxy } = await setScene(cluster, { via: 'api' });
    const held = Promise.withResolvers();
    proxy.intercept = () => held.promise;
    const nanny = start(SIZED_ADDON, '--poll-period=200');
    await until('a request', () => proxy.requests.length > 0);
    await new Promise((resolve) => setTimeout(resolve, 1000));
    expect(proxy.requests).toHaveLength(1);
    held.resolve(false);
    await nanny.polls(2);

    nanny.child.kill('SIGSTOP');
    await new Promise((resolve) => setTimeout(resolve, 2000));
    const [before, resumedAt] = [proxy.requests.filter(counting).length, performance.now()];
    nanny.child.kill('SIGCONT');
    await until('five more polls', () => proxy.requests.filter(counting).length >= before + 5);
    expect(performance.now() - resumedAt).toBeGreaterThan(600);
  });

  test('a wall clock that steps back and forth does not disturb the polls or the delays', async () => {
    const { access, addon } = await setScene(cluster, { workload: { resources: both({ cpu: '9' }) } });
    const jumpy = scratchFile(
      'const now = Date.now; let day = 0; Date.now = () => now() + [1, -1][day++ % 2] * 864e5;',
      'clock.cjs',
    );
    const nanny = untilTestEnds(
      startNanny([...SIZED_ADDON, ...OWN_PORTS, '--poll-period=100', '--scale-down-delay=1h'], {
        ...access,
        env: { NODE_OPTIONS: `--require ${jumpy}` },
      }),
    );
    await nanny.polls(10, 'scale_up_down_delay');
    expect(await addon.generation()).toBe(1);
  });

  test('a refused write backs off, is reported once, and starts afresh for a new size', async () => {
    const { start, addon, account, namespace } = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('events', 'create')],
    });
    const name = namespace.name;
    const admission = '/apis/admissionregistration.k8s.io/v1';
    await cluster.call('POST', `${admission}/validatingadmissionpolicies`, {
      metadata: { name },
      spec: {
        matchConstraints: {
          resourceRules: [
            { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['deployments'] },
          ],
        },
        validations: [
          {
            expression: "object.spec.template.spec.containers[0].resources.requests.cpu != '130m'",
            message: 'unlucky',
          },
        ],
      },
    });
    const matchResources = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } };
    await cluster.call('POST', `${admission}/validatingadmissionpolicybindings`, {
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'], matchResources },
    });
    await until('the policy', () =>
      addon.setResources(both({ cpu: '130m' }), 'probe&dryRun=All').then(
        () => false,
        () => true,
      ),
    );

    const nanny = start(SIZED_ADDON);
    await nanny.polls(30, 'error_updating_deployment');
    expect(account.requests('patch').length).toBeLessThanOrEqual(5);
    expect(nanny.logs(/unlucky/)).toHaveLength(1);
    expect(await namespace.events()).toMatchObject([
      { type: 'Warning', reason: 'ResizeRefused', involvedObject: { name: 'addon' } },
    ]);
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
  });
});

describe('failure is loud, once', () => {
  test('a 403 names the missing rule', async () => {
    const { start, addon, account } = await setScene(cluster, {
      rules: [LIST_NODES, rule('deployments', 'get', 'apps')],
    });
    const nanny = start(SIZED_ADDON);
    await nanny.polls(5, 'error_updating_deployment');
    const missing =
      '{apiGroups: ["apps"], resources: ["deployments"], resourceNames: ["addon"], verbs: ["patch"]}';
    expect(nanny.logs().filter(({ level }) => level === 'error')).toMatchObject([
      { msg: expect.stringContaining(missing) },
    ]);
    await account.grant([rule('deployments', 'patch', 'apps')]);
    await addon.untilCpu('130m');
    await nanny.untilLog(/recovered/);
  });

  test('a name that a role forbids may be misspelt', async () => {
    const rules = [LIST_NODES, { ...rule('deployments', 'get patch', 'apps'), resourceNames: ['addon'] }];
    const { once } = await setScene(cluster, { rules });
    expect((await once(SIZED_ADDON, '--deployment=adon')).stdout).toContain('the name may be wrong');
  });

  test("a webhook's long denial is quoted in short", async () => {
    const { once, namespace, addon } = await setScene(cluster);
    await installWebhook(cluster, namespace, addon, () => `the "policy" says no${'!'.repeat(100_000)}`);
    const [{ msg }] = (await once(SIZED_ADDON)).logs(/cannot patch/);
    expect(msg).toMatch(/denied the request: the "policy" says no!{1,600}\.\.\. \(400\)$/);
  });

  test('a wrong name brings the right ones, and a workload is waited for', async () => {
    const { start, once, namespace } = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('deployments', 'list', 'apps')],
    });
    expect((await once(SIZED_ADDON, '--container=mian')).stdout).toContain(
      'the containers are main (did you mean main?)',
    );

    const nanny = start(SIZED_ADDON, '--deployment=later');
    await nanny.polls(3, 'error_getting_resources');
    expect(nanny.logs(/later does not exist.*the deployments are addon/)).toHaveLength(1);
    expect((await nanny.get('/readyz')).status).toBe(503);
    await (await namespace.createWorkload({ name: 'later' })).untilCpu('130m');
    await until('readiness', async () => (await nanny.get('/readyz')).status === 200);
  });

  test('metrics start at zero and then tell the story, as Events do', async () => {
    const { start, account, namespace } = await setScene(cluster, { rules: [] });
    const nanny = start(SIZED_ADDON);
    const read = (...names) =>
      Promise.all(names.map(([name, labels]) => nanny.metric(`pod_nanny_${name}`, labels)));
    const series = [
      ['cluster_size', { unit: 'nodes' }],
      ['wanted_resources', { field: 'requests' }],
      ['actual_resources', { field: 'limits' }],
      ['resizes_total', { direction: 'up' }],
      ['resizes_total', { direction: 'down' }],
      ['holds_total', { reason: 'fight' }],
    ];
    await nanny.polls(1);
    expect(await read(['last_success_timestamp_seconds'], ...series)).toEqual([0, 0, 0, 0, 0, 0, 0]);

    await account.grant([...LEAST_RULES, rule('events', 'create')]);
    await nanny.polls(1, 'resources_within_limits');
    expect(await read(...series, ['leader'], ['config_valid'], ['build_info'])).toEqual([
      3, 0.13, 0.13, 1, 0, 0, 1, 1, 1,
    ]);
    expect(await nanny.metric('pod_nanny_last_success_timestamp_seconds')).toBeCloseTo(Date.now() / 1000, -2);
    expect(await nanny.metric('pod_nanny_request_duration_seconds_count', { method: 'PATCH' })).toBe(
      account.requests('patch').length,
    );
    expect(await namespace.events()).toMatchObject([
      { type: 'Normal', reason: 'Resized', message: expect.stringContaining('for 3 nodes') },
    ]);

    for (let nodes = 4; nodes < 16; nodes++) {
      await setNodes(cluster, nodes);
      await nanny.untilLog(new RegExp(`for ${nodes} nodes`));
    }
    expect(await namespace.events()).toHaveLength(10);
  });
});

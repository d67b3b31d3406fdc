import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { policyFile, readFixture } from '../support/fixtures.ts';
import { playKubelet } from '../support/kubelet.ts';
import { configMap, scalerManifest } from '../support/manifests.ts';
import { runNanny } from '../support/nanny.ts';
import { both, container, node, PATCH_WORKLOADS, rule, setNodes, workloadAt } from '../support/objects.ts';
import { CPA_RULES, nodesOf } from '../support/replicas.ts';
import { setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { inParallel, range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const replicasOf = async (workload) => (await workload.read()).spec.replicas;
const untilReplicas = (workload, count) =>
  until(`${count} replicas`, async () => (await replicasOf(workload)) === count);

describe("with exactly cpa's rights", () => {
  const CPA = ['--target=Deployment/addon', '--configmap=scaler'];
  const DEFAULTS = '--default-params={"linear":{"nodesPerReplica":1}}';
  const scene = (options = {}) => setScene(cluster, { rules: CPA_RULES, ...options });
  const isSmall = ({ nodes, replicas }) =>
    nodes.reduce((sum, { count }) => sum + count, 0) < 60 && replicas < 60;

  test.each(
    readFixture('reference-replicas.jsonl')
      .filter(isSmall)
      .filter((_, index) => index % 6 === 5),
  )('$config gives $replicas', async ({ flags, config, nodes, replicas }) => {
    const { once, addon, namespace } = await scene({
      nodes: 0,
      workload: { spec: { replicas: 61, paused: true } },
    });
    await inParallel(nodesOf(nodes), (one) => cluster.call('POST', '/api/v1/nodes', one));
    await cluster.call('POST', `${namespace.core}/configmaps`, configMap('scaler', config));
    expect([(await once(CPA, flags)).status, await replicasOf(addon)]).toEqual(
      replicas === null ? [1, 61] : [0, replicas],
    );
  });

  test('it creates the ConfigMap whenever that is absent, follows it, and keeps the last good one', async () => {
    const { start, addon, namespace, proxy, account } = await scene({ via: 'api' });
    const path = `${namespace.core}/configmaps/scaler`;
    const nanny = start(CPA, DEFAULTS);
    await untilReplicas(addon, 3);
    expect((await cluster.call('GET', path)).data).toEqual({ linear: '{"nodesPerReplica":1}' });
    await cluster.call('PUT', path, configMap('scaler', { ladder: '{"nodesToReplicas":[[0,0],[4,7]]}' }));
    await untilReplicas(addon, 0);
    expect(await nanny.get('/last-poll')).toEqual({ status: 200, text: 'OK' });

    proxy.intercept = ({ url, reply }) => url.includes('/configmaps') && reply(404, '<html>Not found</html>');
    await until('the failure', async () => (await nanny.get('/last-poll')).status === 500);
    await setNodes(cluster, 4);
    await untilReplicas(addon, 7);
    expect(account.requests('create', 'configmaps')).toHaveLength(1);

    proxy.intercept = undefined;
    await cluster.call('DELETE', path);
    await untilReplicas(addon, 4);
    expect(
      account
        .requests()
        .filter(({ code }) => code === 403)
        .map(({ verb, resource }) => `${verb} ${resource}`),
    ).toEqual(['get deployments', 'create events']);
  });

  test('parameters that are YAML and not JSON leave the last good ones in force', async () => {
    const { start, addon, namespace } = await scene();
    const nanny = start(CPA, DEFAULTS);
    await untilReplicas(addon, 3);
    const slip = configMap('scaler', { linear: '{"nodesPerReplica":1,"max":1,000}' });
    await cluster.call('PUT', `${namespace.core}/configmaps/scaler`, slip);
    await nanny.untilLog(/last good one stays.* is not JSON.* position 29/);
    await nanny.polls(3);
    expect(await replicasOf(addon)).toBe(3);
  });

  test.each([
    ['follows a step at 0', { ladder: '{"nodesToReplicas":[[0,0],[1,2]]}' }, 0],
    ['keeps its size on a ladder without one', { ladder: '{"nodesToReplicas":[[1,1],[2,2]]}' }, 2],
    ['keeps its size on a line', { linear: '{"nodesPerReplica":1}' }, 2],
  ])('with an empty pool it %s, and every poll is a good one', async (_, data, replicas) => {
    const { start, addon, namespace } = await scene();
    for (const name of ['a', 'b'])
      await cluster.call('POST', '/api/v1/nodes', node(name, { labels: { pool: 'batch' } }));
    await cluster.call('POST', `${namespace.core}/configmaps`, configMap('scaler', data));
    const nanny = start(CPA, '--nodelabels=pool=batch', '--max-sync-failures=2');
    await untilReplicas(addon, 2);
    await cluster.call('DELETE', '/api/v1/nodes?labelSelector=pool%3Dbatch');
    await (replicas === 0
      ? untilReplicas(addon, 0)
      : nanny.untilLog(/keeps its size, because no node passes/));
    await nanny.polls(5);
    expect(await nanny.get('/last-poll')).toEqual({ status: 200, text: 'OK' });
    expect(await nanny.outcomes('error_getting_count')).toBe(0);
    // One node may be seen to go before the other.
    expect(await replicasOf(addon)).toBeOneOf(replicas === 0 ? [0] : [1, 2]);
  });

  test('in a cluster with no nodes at all, a step at 0 is not followed', async () => {
    const { once, addon } = await scene({ nodes: 0 });
    const { status } = await once(
      CPA,
      '--nodelabels=pool=batch',
      '--default-params={"ladder":{"nodesToReplicas":[[0,0]]}}',
    );
    expect([status, await replicasOf(addon)]).toEqual([1, 1]);
  });

  test('with no right on the scale, that is the right that it asks for', async () => {
    const { once } = await scene({ rules: [rule('nodes configmaps', 'get list watch create')] });
    expect((await once(CPA, DEFAULTS)).logs(/RBAC forbids/)[0].msg).toMatch(
      /resources: \["deployments\/scale"\].* verbs: \["get","update"\]/,
    );
  });

  test('every kind is scaled, and a target that fails stops no other', async () => {
    const { once, namespace } = await scene({ workload: null });
    const [labels, collection] = [{ app: 'old' }, `${namespace.core}/replicationcontrollers`];
    await cluster.call('POST', collection, {
      metadata: { name: 'old' },
      spec: { template: { metadata: { labels }, spec: { containers: [container('main')] } } },
    });
    const workloads = [
      workloadAt(cluster, `${collection}/old`),
      await namespace.createWorkload({ kind: 'ReplicaSet' }),
    ];
    const { status } = await once(
      '--target=deployment/absent,ReplicationController/old,replicaset/addon',
      '--configmap=scaler',
      DEFAULTS,
    );
    expect([status, await Promise.all(workloads.map(replicasOf))]).toEqual([1, [3, 3]]);
  });

  test('the write is conditional on the version that was read', async () => {
    const { once, addon, proxy, account } = await scene({ via: 'api' });
    proxy.intercept = async ({ method }) =>
      method === 'PUT' && !(await cluster.call('PATCH', addon.path, { spec: { replicas: 3 } }));
    await once(CPA, DEFAULTS);
    expect(account.requests('update').map(({ code }) => code)).toEqual([409]);
  });

  test('in a cluster with no nodes, nothing changes; and --max-sync-failures ends it after that many periods', async () => {
    const { start, addon } = await scene({ nodes: 0, workload: { spec: { replicas: 5 } } });
    const nanny = start(CPA, DEFAULTS, '--nodelabels=pool=none', '--max-sync-failures=3');
    expect([await nanny.exited, await replicasOf(addon), nanny.logs(/giving up after 3/).length]).toEqual([
      1, 5, 1,
    ]);
  });

  test('a dry run and check create nothing', async () => {
    const { once, check, addon, account } = await scene();
    expect((await once(CPA, DEFAULTS, '--dry-run')).stdout).toContain('replicas 1 -> 3');
    expect(await check(CPA, DEFAULTS)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('replicas: actual 1, wanted 3'),
    });
    expect([account.requests('create', 'configmaps'), await replicasOf(addon)]).toEqual([[], 1]);
  });
});

describe('in a policy', () => {
  const rules = [
    rule('nodes pods', 'list watch'),
    PATCH_WORKLOADS,
    rule('deployments/scale statefulsets/scale', 'update', 'apps'),
    rule('horizontalpodautoscalers', 'list', 'autoscaling'),
    rule('resourcequotas limitranges', 'list'),
    rule('events', 'create'),
  ];
  const policy = (...targets) =>
    `--policy=${scratchFile(policyFile(targets.map((target) => ({ workload: 'deployment/addon', ...target }))))}`;
  const REPLICAS = { replicas: { nodesPerReplica: 1 } };
  const CONTAINERS = { containers: { main: { cpu: { perNode: '10m' } } } };

  test('replicas and resources go together, and a window and a pause apply to both', async () => {
    const { start, addon, namespace } = await setScene(cluster, { rules, workload: { kind: 'StatefulSet' } });
    const nanny = start(policy({ workload: 'sts/addon', ...REPLICAS, ...CONTAINERS, scaleDownWindow: '1h' }));
    await Promise.all([untilReplicas(addon, 3), addon.untilCpu('30m')]);
    await setNodes(cluster, 2);
    await nanny.untilLog(/addon\/scale \(replicas 3 -> 2\), but the scale-down window/);
    await nanny.untilLog(/addon \(.*30m -> 20m.*\), but the scale-down window/);
    await addon.annotate('pod-nanny/paused', 'true');
    await nanny.untilLog(/addon\/scale is paused/);
    await setNodes(cluster, 5);
    await nanny.untilLog(/replicas 3 -> 5\), but it is paused/);
    await nanny.untilLog(/30m -> 50m.*\), but it is paused/);
    expect([
      await nanny.metric('pod_nanny_wanted_replicas'),
      await nanny.metric('pod_nanny_actual_replicas'),
    ]).toEqual([5, 3]);
    expect((await namespace.events()).map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['Scaled', 'Resized']),
    );
  });

  test('it holds off from a HorizontalPodAutoscaler, through restarts, and goes on resizing', async () => {
    const { once, check, addon, namespace } = await setScene(cluster, { rules });
    const spec = {
      maxReplicas: 9,
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'addon' },
    };
    await cluster.call('POST', `/apis/autoscaling/v1/namespaces/${namespace.name}/horizontalpodautoscalers`, {
      metadata: { name: 'busy' },
      spec,
    });
    expect((await check(policy(REPLICAS))).stdout).toMatch(
      /warn +the HorizontalPodAutoscaler busy scales it too/,
    );
    for (const _ of range(0, 3)) {
      await once(policy(REPLICAS));
      expect(await replicasOf(addon)).toBe(3);
      await cluster.call('PATCH', `${addon.path}/scale?fieldManager=kube-controller-manager`, {
        spec: { replicas: 9 },
      });
    }
    const nanny = await once(policy({ ...REPLICAS, ...CONTAINERS }));
    expect([
      nanny.logs(/a HorizontalPodAutoscaler keeps reverting the replicas/).length,
      await replicasOf(addon),
      await addon.cpu(),
    ]).toEqual([1, 9, '30m']);
  });

  test('growth past the quota is reported', async () => {
    const { start, check, addon, namespace } = await setScene(cluster, {
      rules,
      workload: { kind: 'StatefulSet', resources: both({ memory: '100Mi' }) },
    });
    untilTestEnds(playKubelet(cluster, namespace));
    await until('the first pod', async () => (await addon.read()).status.readyReplicas);
    await namespace.quota({ 'limits.memory': '250Mi' });
    const flags = policy({ workload: 'sts/addon', ...REPLICAS });
    expect(await check(flags)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('too little limits.memory left'),
    });
    await start(flags).untilLog(/not all of its 3 replicas can be created, because the ResourceQuota quota/);
    await untilReplicas(addon, 3);
  });

  test('targets with different filters share one list and one watch', async () => {
    // A rollout that surges first does not list the nodes to see whether its pods fit.
    const spec = { strategy: { rollingUpdate: { maxUnavailable: 0 } } };
    const { start, addon, namespace, account } = await setScene(cluster, { rules, workload: { spec } });
    const other = await namespace.createWorkload({ name: 'other' });
    await cluster.call('POST', '/api/v1/nodes', node('big', { labels: { pool: 'big' }, cpu: '64' }));
    const inBigPool = {
      workload: 'deployment/other',
      nodes: { selector: 'pool in (big, huge)' },
      containers: { main: { cpu: { perCore: '1m' } } },
    };
    start(
      policy(
        { replicas: { nodesPerReplica: 1, includeUnschedulableNodes: false }, ...CONTAINERS },
        inBigPool,
      ),
    );
    await Promise.all([untilReplicas(addon, 4), addon.untilCpu('40m'), other.untilCpu('64m')]);
    await cluster.call('PATCH', '/api/v1/nodes/node-0', {
      metadata: { labels: { pool: 'huge' } },
      spec: { unschedulable: true },
    });
    await Promise.all([untilReplicas(addon, 3), other.untilCpu('68m')]);
    expect([
      await addon.cpu(),
      account.requests('list', 'nodes').length,
      account.requests('watch', 'nodes').length,
    ]).toEqual(['40m', 1, 1]);
  });

  test('an optional workload may be absent, and is taken up when it comes', async () => {
    const { start, check, namespace } = await setScene(cluster, { rules, workload: null });
    const flags = policy({ ...REPLICAS, ...CONTAINERS, optional: true });
    const nanny = start(flags);
    await nanny.polls(6);
    expect([
      (await nanny.get('/readyz')).status,
      (await check(flags)).status,
      nanny.logs().filter(({ level }) => level !== 'info'),
    ]).toEqual([200, 0, []]);
    await untilReplicas(await namespace.createWorkload(), 3);
  });
});

test('import --from-cluster finds the scalers and their ConfigMaps, and only reads', async () => {
  const { namespace, access, account } = await setScene(cluster, {
    rules: [rule('deployments statefulsets daemonsets', 'list', 'apps'), rule('configmaps', 'get')],
  });
  const command = [
    '/cluster-proportional-autoscaler',
    '--target=deployment/addon',
    '--configmap=scaler',
    '--default-params={"linear":{"nodesPerReplica":9}}',
  ];
  await cluster.call(
    'POST',
    `/apis/apps/v1/namespaces/${namespace.name}/deployments`,
    scalerManifest('scaler', command),
  );
  await cluster.call(
    'POST',
    `${namespace.core}/configmaps`,
    configMap('scaler', { linear: '{"nodesPerReplica":2,"includeUnschedulableNodes":true}' }),
  );
  const kubeconfig = cluster.kubeconfig({ token: access.account.token });
  const { stdout } = await runNanny(['import', '--from-cluster', `--kubeconfig=${kubeconfig}`]);
  expect(load(stdout).targets).toEqual([
    { workload: 'deployment/addon', namespace: namespace.name, replicas: { nodesPerReplica: 2 } },
  ]);
  expect(new Set(account.requests().map(({ verb }) => verb))).toEqual(new Set(['list', 'get']));
});

import { describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { both, container, LEAST_RULES, node, rule, setNodes } from '../support/objects.ts';
import { setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { ADDON, SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const scene = (options = {}) => setPodScene(cluster, { replicas: 1, rules: WATCHFUL_RULES, ...options });
const condition = (nanny, name) => nanny.metric('pod_nanny_condition', { condition: name });
const memoryOf = async (addon) => (await addon.resources()).limits.memory;
const reasons = async (namespace) => (await namespace.events()).map(({ reason }) => reason);
const isSmall = ({ spec }) => spec.containers[0].resources.limits.memory === '32Mi';
const SMALLER = [...ADDON, '--memory=32Mi'];
const HURRIED = '--rollout-timeout=3s';

describe('a failed size', () => {
  test('is undone at once after an OOM kill, is seen everywhere, and stays bounded through a restart', async () => {
    const { start, check, addon, kubelet, namespace, untilReady } = await scene();
    kubelet.needsMemory = '48Mi';
    // A poll period as long as the metrics-server chart's must not hold the rollback up.
    const nanny = start(SMALLER, '--poll-period=300000', '--rollout-timeout=30s');
    await nanny.untilLog(/^rolled back .* because main was OOM-killed in pod addon-/);
    await nanny.untilLog(/goes no lower than 64Mi/);
    await untilReady();
    expect([await condition(nanny, 'rolled-back'), await nanny.metric('pod_nanny_rollbacks_total')]).toEqual([
      1, 1,
    ]);
    await until('the last Event', async () => (await reasons(namespace)).includes('ResizeBounded'));
    expect(await reasons(namespace)).toContain('ResizeRolledBack');
    expect(await check(SMALLER)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/FAIL .*was OOM-killed/),
    });

    await nanny.stop();
    await start(SMALLER, '--oom-guard=0').untilLog(/would resize .* a size in that direction has failed/);
    expect(await memoryOf(addon)).toBe('64Mi');
  });

  test('is only reported under --rollback=false, and the nanny is not ready', async () => {
    const { start, addon, kubelet, namespace } = await scene();
    kubelet.needsMemory = '48Mi';
    const first = start(SMALLER, '--rollback=false');
    await first.untilLog(/a size has failed .* Rollbacks are off/);
    await first.untilLog(/OOM-killed again and again/);
    expect([await memoryOf(addon), await condition(first, 'oom-loop')]).toEqual(['32Mi', 1]);
    await until('the Events', async () => (await reasons(namespace)).includes('OOMLoop'));
    await first.stop();

    const nanny = start(SMALLER, '--rollback=false');
    await nanny.polls(1);
    expect(await nanny.get('/readyz')).toMatchObject({
      status: 503,
      text: expect.stringContaining('OOM-killed'),
    });
  });

  test.each([
    ['that never gets ready', WATCHFUL_RULES, SMALLER, /no pod has stayed ready/],
    [
      'that fits no node, where the rollout surges',
      WATCHFUL_RULES,
      [...ADDON, '--memory=20Gi'],
      /no node has had enough memory/,
    ],
    ['that only the status shows', LEAST_RULES, SMALLER, /no pod has become ready/],
  ])('%s is undone after the timeout', async (_, rules, flags, cause) => {
    const { start, addon, kubelet, uids, untilReady } = await scene({ rules });
    const before = await uids();
    kubelet.isReady = (pod) => !isSmall(pod);
    const nanny = start(flags, HURRIED);
    const [resized, undone] = [await nanny.untilLog(/^resized/), await nanny.untilLog(/^rolled back/)];
    expect(undone.msg).toMatch(cause);
    expect(Date.parse(undone.time) - Date.parse(resized.time)).toBeGreaterThan(2500);
    await untilReady();
    expect([await memoryOf(addon), await uids()]).toEqual(['64Mi', before]);
  });

  test.each([true, false])(
    "leaves a StatefulSet's pod stuck, which is evicted if that is granted (%s)",
    async (granted) => {
      const rules = granted ? [...WATCHFUL_RULES, rule('pods/eviction', 'create')] : WATCHFUL_RULES;
      const { start, kubelet, namespace, untilReady } = await scene({ kind: 'StatefulSet', rules });
      kubelet.isReady = (pod) => !isSmall(pod);
      const nanny = start('--target=statefulset/addon', SMALLER.slice(1), HURRIED);
      const { msg } = await nanny.untilLog(granted ? /^evicted pod/ : /nothing will replace it/);
      expect(msg).toContain(granted ? 'addon-0' : `kubectl --namespace=${namespace.name} delete pod addon-0`);
      if (granted) await untilReady();
    },
  );
});

describe('a size is not blamed for', () => {
  async function expectNoRollback(nanny, addon) {
    // Each poll is at least a tenth of a second after the last, so these outlast the timeout.
    await nanny.polls(45);
    expect([nanny.logs(/rolled back|failed/), await memoryOf(addon)]).toEqual([[], '32Mi']);
  }

  test('a slow start, and then it passes', async () => {
    const { start, addon, kubelet } = await scene();
    kubelet.isReady = (pod) => !isSmall(pod);
    const nanny = start(SMALLER, '--rollout-timeout=20s');
    await nanny.polls(20);
    expect(await condition(nanny, 'on-trial')).toBe(1);
    kubelet.isReady = () => true;
    await nanny.untilLog(/has passed its trial/);
    expect([await condition(nanny, 'on-trial'), await memoryOf(addon)]).toEqual([0, '32Mi']);
  });

  test('a drain that leaves its pod with no node', async () => {
    const { start, addon, kubelet, namespace } = await scene({ spec: { strategy: { type: 'Recreate' } } });
    kubelet.startsPods = false;
    const nanny = start(SMALLER, HURRIED);
    await nanny.untilLog(/^resized/);
    await cluster.call('DELETE', `${namespace.core}/pods`);
    await expectNoRollback(nanny, addon);
  });

  test('a bad image', async () => {
    const { start, addon, kubelet } = await scene();
    kubelet.startsPods = false;
    const nanny = start(SMALLER, HURRIED);
    await nanny.untilLog(/^resized/);
    await cluster.call('PATCH', addon.path, {
      spec: { template: { spec: { containers: [{ name: 'main', image: 'addon:bad' }] } } },
    });
    kubelet.isReady = (pod) => !isSmall(pod);
    kubelet.startsPods = true;
    await nanny.untilLog(/no longer on trial/);
    await expectNoRollback(nanny, addon);
  });

  test('a paused Deployment', async () => {
    const { start, addon } = await scene({ rules: LEAST_RULES });
    await cluster.call('PATCH', addon.path, { spec: { paused: true } });
    await expectNoRollback(start(SMALLER, HURRIED), addon);
  });
});

test('one change at a time: the next waits for the rollout of the last', async () => {
  const { start, addon, kubelet } = await scene();
  kubelet.startsPods = false;
  const nanny = start(SIZED_ADDON);
  await addon.untilCpu('130m');
  await setNodes(cluster, 6);
  await nanny.untilLog(/-> 160m.* still rolling out/);
  expect(await addon.cpu()).toBe('130m');
  kubelet.startsPods = true;
  await addon.untilCpu('160m');
  await nanny.polls(2);
  expect(nanny.logs(/^resized/)).toHaveLength(2);
});

test('a quiet poll of a running workload reads only the count and the workload', async () => {
  const { start, account } = await scene();
  const nanny = start(SIZED_ADDON, HURRIED);
  await nanny.untilLog(/has passed its trial/);
  await nanny.polls(3);
  const earlier = account.requests().length;
  await nanny.polls(10);
  expect(
    new Set(
      account
        .requests()
        .slice(earlier)
        .map(({ verb, resource }) => `${verb} ${resource}`),
    ),
  ).toEqual(new Set(['list nodes', 'get deployments']));
});

describe('looking first', () => {
  const RECREATE = { strategy: { type: 'Recreate' } };
  const gpu = { key: 'gpu', effect: 'NoSchedule' };
  const inPool = {
    nodeSelectorTerms: [{ matchExpressions: [{ key: 'pool', operator: 'NotIn', values: ['large'] }] }],
  };

  test.each([
    [
      'a taint that it tolerates',
      { tolerations: [{ key: 'gpu', operator: 'Exists' }] },
      { spec: { taints: [gpu] } },
      true,
    ],
    ['a cordon', {}, { spec: { taints: [{ ...gpu, key: 'node.kubernetes.io/unschedulable' }] } }, true],
    ['a taint that it does not tolerate', {}, { spec: { taints: [gpu] } }, false],
    [
      'labels that its affinity rules out',
      { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: inPool } } },
      { labels: { pool: 'large' } },
      false,
    ],
  ])('the one large node has %s', async (_, pod, traits, fits) => {
    const { once, addon } = await scene({ spec: RECREATE, pod });
    await cluster.call('POST', '/api/v1/nodes', node('large', { ...traits, cpu: '64' }));
    await once(ADDON, '--cpu=8');
    expect(await addon.cpu()).toBe(fits ? '8' : '50m');
  });

  test('a DaemonSet must fit each node, and the rest of its change is still written', async () => {
    const { start, addon, namespace, untilReady } = await scene({ kind: 'DaemonSet' });
    await cluster.call('PATCH', '/api/v1/nodes/node-1/status', {
      status: { allocatable: { memory: '1Gi' } },
    });
    await untilReady();
    const nanny = start('--target=daemonset/addon', '--container=main', '--cpu=1', '--memory=2Gi');
    await nanny.untilLog(/does not fit every node that it runs on \(node-1 has 1Gi\)/);
    expect(await addon.resources()).toEqual(both({ cpu: '1', memory: '64Mi' }));
    await until('the Event', async () => (await reasons(namespace)).includes('ResizeBlocked'));
    await until('the metric', () => condition(nanny, 'blocked'));
  });

  test('growth waits for room in the quota', async () => {
    const { start, addon, namespace } = await scene({ spec: RECREATE, replicas: 2 });
    await namespace.quota({ memory: '200Mi' });
    await start(ADDON, '--memory=128Mi', HURRIED).untilLog(
      /need 128Mi more of requests.memory, and the ResourceQuota quota has 72Mi left/,
    );
    await cluster.call('PATCH', `${namespace.core}/resourcequotas/quota`, {
      spec: { hard: { memory: '256Mi' } },
    });
    await until('the resize', async () => (await memoryOf(addon)) === '128Mi');
  });

  test("the pod's own resources cap a container", async () => {
    const containers = [
      container('main', both({ memory: '64Mi' })),
      container('side', both({ memory: '100Mi' })),
    ];
    const { once, addon } = await scene({ pod: { containers, resources: both({ memory: '300Mi' }) } });
    expect((await once(ADDON, '--memory=1Gi')).logs(/by the pod's own spec.resources/)).toHaveLength(1);
    expect(await addon.resources()).toEqual({ requests: { memory: '200Mi' }, limits: { memory: '300Mi' } });
  });
});

describe('a person can stop it', () => {
  test.each([
    ['true', 'info'],
    ['2999-01-01T00:00:00+02:00', 'info'],
    ['until Monday', 'warn'],
  ])('with the annotation %j', async (value, level) => {
    const { start, addon, account, namespace } = await scene();
    await addon.annotate('pod-nanny/paused', value);
    const nanny = start(SIZED_ADDON, '--resize-mode=in-place-or-recreate');
    await nanny.polls(3, 'scale_up_down_delay');
    expect(nanny.logs(/is paused by its annotation/)).toMatchObject([{ level }]);
    expect([
      account.requests('patch'),
      (await nanny.get('/readyz')).status,
      await condition(nanny, 'paused'),
    ]).toEqual([[], 200, 1]);
    expect(await reasons(namespace)).toContain('ResizePaused');

    await addon.annotate('pod-nanny/paused', '2000-01-01T00:00:00Z');
    await nanny.untilLog(/^requested/);
    await nanny.polls(2);
    expect(nanny.logs(/no longer paused/)).toHaveLength(1);
  });

  test.each([{ paused: true }, { dryRun: 'yes' }])('with %j in a policy', async (keys) => {
    const { start, account } = await setScene(cluster);
    const target = { workload: 'deployment/addon', containers: { main: { cpu: { base: 1 } } }, ...keys };
    await start(`--policy=${scratchFile(policyFile([target]))}`).untilLog(
      /would resize .* (it is paused|dry run)/,
    );
    expect(account.requests('patch')).toEqual([]);
  });

  test('with no targets', async () => {
    const { start, account } = await setScene(cluster);
    const nanny = start(`--policy=${scratchFile(policyFile([]))}`);
    await until('readiness', async () => (await nanny.get('/readyz')).status === 200);
    expect(account.requests()).toEqual([]);
  });
});

describe('in place', () => {
  const OR_RECREATE = '--resize-mode=in-place-or-recreate';

  test('a pod that was born too small gets a new template, or says that it needs one', async () => {
    const { start, addon, kubelet, untilReady, pods } = await scene();
    kubelet.needsMemory = '100Mi';
    await until('the loop', async () => (await pods())[0].status.containerStatuses[0].restartCount > 0);
    const inPlace = start(ADDON, '--memory=128Mi', '--resize-mode=in-place');
    await inPlace.untilLog(/OOM loop, .* the template must give main a memory limit of 128Mi/);
    await inPlace.polls(5);
    expect(inPlace.logs(/applied/)).toEqual([]);
    await inPlace.stop();

    await start(ADDON, '--memory=128Mi', OR_RECREATE).untilLog(/falling back/);
    await untilReady();
    expect(await memoryOf(addon)).toBe('128Mi');
  });

  test("a dead node's pod is not the canary, blocks nobody and causes no fallback", async () => {
    const { start, addon, kubelet, pods, cpus } = await scene({ replicas: 3 });
    kubelet.lost.add((await pods())[0].metadata.name);
    await until('the node controller', async () => (await addon.read()).status.readyReplicas === 2);
    const nanny = start(SIZED_ADDON, OR_RECREATE, '--resize-grace-period=2s');
    await until('the others', async () => `${await cpus()}` === '130m,130m,50m');
    await nanny.polls(25, 'resources_within_limits');
    expect(await addon.cpu()).toBe('50m');
  });

  test('a fallback ends on a workload that replaces no pods', async () => {
    const { start, addon, kubelet, untilPodsHave } = await scene({
      kind: 'DaemonSet',
      spec: { updateStrategy: { type: 'OnDelete' } },
    });
    kubelet.answer = () => 'Deferred';
    const nanny = start(
      '--target=daemonset/addon',
      SIZED_ADDON.slice(1),
      OR_RECREATE,
      '--resize-grace-period=1s',
    );
    await addon.untilCpu('130m');
    await nanny.polls(3);
    expect(await nanny.metric('pod_nanny_actual_resources', { field: 'limits' })).toBe(0.05);
    kubelet.answer = () => 'apply';
    await untilPodsHave('130m');
  });
});

// Where an operator's resource does not tell the whole truth about its pods.
import { beforeAll, describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { playKubelet } from '../support/kubelet.ts';
import { both, byValue, container, LIST_NODES, rule } from '../support/objects.ts';
import { installCrd, runOperator } from '../support/operator.ts';
import { setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const create = {};
beforeAll(async () => {
  const crds = {
    cache: ['caches.example.com', 'Cache'],
    sharded: ['shardeds.example.com', 'Sharded', { scales: '.spec.shards' }],
    plain: ['plains.example.com', 'Plain', { scales: '.spec.replicas' }],
    prometheus: ['prometheuses.monitoring.coreos.com', 'Prometheus', { scales: '.spec.shards' }],
    agent: ['prometheusagents.monitoring.coreos.com', 'PrometheusAgent', { scales: '.spec.shards' }],
    vmsingle: ['vmsingles.operator.victoriametrics.com', 'VMSingle'],
    collector: ['opentelemetrycollectors.opentelemetry.io', 'OpenTelemetryCollector'],
    rollout: ['rollouts.argoproj.io', 'Rollout', { version: 'v1alpha1', scales: '.spec.replicas' }],
  };
  for (const [key, args] of Object.entries(crds)) create[key] = await installCrd(cluster, ...args);
});

const RULES = [
  LIST_NODES,
  rule(
    'caches shardeds plains prometheuses prometheusagents vmsingles opentelemetrycollectors rollouts',
    'get patch',
    '*',
  ),
  rule('shardeds/scale plains/scale', 'get update', '*'),
  rule('pods', 'list watch'),
  rule('pods/resize', 'patch'),
  rule('pods/eviction', 'create'),
];
const OWNERS = rule('deployments statefulsets daemonsets replicasets', 'get patch', 'apps');
const policyFlag = (...targets) => `--policy=${scratchFile(policyFile(targets))}`;

async function scene(rules = [...RULES, OWNERS]) {
  const set = await setScene(cluster, { rules, workload: null });
  const { namespace } = set;
  const sizes = async () =>
    (await namespace.pods())
      .map(
        ({ spec, status }) =>
          status.containerStatuses?.[0].ready && byValue(spec.containers[0].resources).limits?.memory,
      )
      .sort();
  return {
    ...set,
    kubelet: untilTestEnds(playKubelet(cluster, namespace)),
    operate: (resource, describe) => untilTestEnds(runOperator(cluster, namespace, resource, describe)),
    untilPodsHave: (...wanted) =>
      until(
        async () => `pods of ${wanted}, not ${await sizes()}`,
        async () => `${await sizes()}` === `${wanted}`,
      ),
  };
}

test.each([
  ['by its chain of owners', [...RULES, OWNERS]],
  ["by its owner's name, where the chain may not be read", RULES],
])("a stranger's pod with the same labels is told %s", async (_, rules) => {
  const { namespace, operate, start, untilPodsHave } = await scene(rules);
  const cache = await create.cache(namespace, 'shared', { replicas: 1, resources: both({ memory: '64Mi' }) });
  operate(cache, ({ resources }) => ({
    name: 'cache-shared',
    labels: { app: 'cache' },
    main: { name: 'main', resources },
  }));
  const template = {
    metadata: { labels: { app: 'cache', team: 'b' } },
    spec: { containers: [container('main', both({ memory: '3Gi' }))] },
  };
  await namespace.createWorkload({
    name: 'other',
    spec: { selector: { matchLabels: template.metadata.labels }, template },
  });
  await untilPodsHave('3Gi', '64Mi');
  const nanny = start(
    policyFlag({
      workload: 'caches.example.com/shared',
      podSelector: 'app=cache',
      resizeMode: 'in-place',
      containers: { main: { resourcesPath: 'spec.resources', memory: { base: '200Mi' } } },
    }),
  );
  await nanny.untilLog(/also matches pod other-\S+, whose owners lead elsewhere/);
  await nanny.untilLog(/the kubelet applied/);
  await nanny.polls(10);
  await untilPodsHave('200Mi', '3Gi');
});

test('a path that names an item which its list lacks is an error', async () => {
  const { namespace, once } = await scene();
  const cache = await create.cache(namespace, 'shared', { pools: [{ name: 'hot' }] });
  const main = { resourcesPath: 'spec.pools[name=hto].resources', memory: { base: '1Gi' } };
  const nanny = await once(
    policyFlag({ workload: 'caches.example.com/shared', podSelector: 'a=b', containers: { main } }),
  );
  expect([nanny.status, nanny.stdout, await cache.spec()]).toEqual([
    1,
    expect.stringContaining('names hto, which its list does not have'),
    { pools: [{ name: 'hot' }] },
  ]);
});

describe('the size in force', () => {
  const labelsOf = (name) => ({ 'app.kubernetes.io/name': name, 'app.kubernetes.io/instance': 'main' });

  test('is resized where spec.containers overrides it', async () => {
    const { namespace, operate, start, kubelet, untilPodsHave } = await scene();
    const containers = [{ name: 'prometheus', resources: both({ memory: '400Mi' }) }];
    const prometheus = await create.prometheus(namespace, 'main', { replicas: 1, containers });
    operate(prometheus, (spec) => ({
      labels: labelsOf('prometheus'),
      main: { name: 'prometheus', resources: spec.containers[0].resources },
    }));
    await untilPodsHave('400Mi');
    kubelet.needsMemory = '600Mi';
    start('--target=prometheuses.monitoring.coreos.com/main', '--container=prometheus', '--memory=1Gi');
    await untilPodsHave('1Gi');
    expect((await prometheus.spec()).resources).toBeUndefined();
  });

  async function withDefaults() {
    const set = await scene();
    const vmsingle = await create.vmsingle(set.namespace, 'main', {});
    const defaults = { requests: { memory: '500Mi' }, limits: { memory: '1500Mi' } };
    set.operate(vmsingle, ({ resources = defaults }) => ({
      kind: 'Deployment',
      replicas: 1,
      labels: labelsOf('vmsingle'),
      main: { name: 'vmsingle', resources },
    }));
    await set.untilPodsHave('1500Mi');
    const flags = ['--target=vmsingles.operator.victoriametrics.com/main', '--container=vmsingle'];
    return { ...set, defaults, flags, resources: async () => byValue((await vmsingle.spec()).resources) };
  }

  test("keeps an operator's default limit", async () => {
    const { once, flags, resources } = await withDefaults();
    await once(flags, '--memory=700Mi', '--memory-limit=keep');
    expect(await resources()).toEqual({ requests: { memory: '700Mi' }, limits: { memory: '1500Mi' } });
  });

  test('is what a rollback goes back to', async () => {
    const { start, flags, resources, kubelet, defaults } = await withDefaults();
    kubelet.needsMemory = '300Mi';
    await start(flags, '--memory=200Mi').untilLog(/^rolled back/);
    expect(await resources()).toEqual(defaults);
  });
});

describe('a Rollout', () => {
  /** Plays Argo's controller: one ReplicaSet with the template, whose pods are replaced when that changes. */
  async function withWorkloadRef(rules) {
    const set = await scene(rules);
    const { namespace } = set;
    const deployment = await namespace.createWorkload({
      name: 'shop',
      spec: { replicas: 0 },
      resources: both({ memory: '300Mi' }),
    });
    const rollout = await create.rollout(namespace, 'shop', {
      replicas: 1,
      workloadRef: { kind: 'Deployment', name: 'shop' },
    });
    set.operate(rollout, async () => {
      const [main] = (await deployment.read()).spec.template.spec.containers;
      const hash = main.resources.limits.memory.toLowerCase();
      const stale = `labelSelector=rollouts-pod-template-hash,rollouts-pod-template-hash!=${hash}`;
      await cluster.call('DELETE', `/apis/apps/v1/namespaces/${namespace.name}/replicasets?${stale}`);
      await cluster.call('DELETE', `${namespace.core}/pods?${stale}`);
      return {
        kind: 'ReplicaSet',
        name: `shop-${hash}`,
        labels: { app: 'shop', 'rollouts-pod-template-hash': hash },
        main,
      };
    });
    await set.untilPodsHave('300Mi');
    return set;
  }

  test.each([
    ['may', [...RULES, OWNERS]],
    ['may not', [...RULES, rule('deployments', 'get patch', 'apps')]],
  ])(
    'that borrows a template has a fatal shrink rolled back, where ReplicaSets %s be read',
    async (_, rules) => {
      const { start, kubelet, untilPodsHave } = await withWorkloadRef(rules);
      kubelet.needsMemory = '250Mi';
      await start('--deployment=shop', '--container=main', '--memory=120Mi').untilLog(
        /^rolled back .* OOM-killed/,
      );
      await untilPodsHave('300Mi');
    },
  );

  test('that borrows a template names the target to use', async () => {
    const { check } = await withWorkloadRef();
    const { stdout } = await check('--target=rollouts.argoproj.io/shop', '--container=main', '--memory=1Gi');
    expect(stdout).toContain('use the target deployment/shop instead');
  });

  test('whose canary is paused is not blamed on its operator', async () => {
    const { namespace, operate, start, untilPodsHave } = await scene();
    const main = container('main', both({ memory: '64Mi' }));
    const labels = { app: 'web' };
    const rollout = await create.rollout(namespace, 'web', {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [main] } },
    });
    operate(rollout, () => ({ kind: 'ReplicaSet', labels, main }));
    await untilPodsHave('64Mi');
    const status = { pauseConditions: [{ reason: 'CanaryPauseStep' }] };
    await cluster.call('PATCH', rollout.path, { status }, 'application/merge-patch+json');
    const nanny = start(
      '--target=rollouts.argoproj.io/web',
      '--container=main',
      '--memory=100Mi',
      '--rollout-timeout=2s',
    );
    await nanny.untilLog(/stands still, because it is paused, as at a step of a canary/);
    expect(nanny.logs(/its operator has not passed/)).toEqual([]);
  });
});

describe('replicas', () => {
  const DEFINITIONS = rule('customresourcedefinitions', 'get', 'apiextensions.k8s.io');
  const scale = async (kind, plural, spec, rules) => {
    const { namespace, once } = await scene(rules);
    const resource = await create[kind](namespace, 'one', spec);
    const { stdout } = await once(
      policyFlag({ workload: `${plural}/one`, replicas: { nodesPerReplica: 1 } }),
    );
    return [await resource.spec(), stdout];
  };

  test('of a PrometheusAgent are not its shards', async () =>
    expect((await scale('agent', 'prometheusagents.monitoring.coreos.com', { shards: 1 }, RULES))[0]).toEqual(
      { shards: 1, replicas: 3 },
    ));

  test.each([
    [
      'sharded',
      { replicas: 1, shards: 1 },
      [DEFINITIONS],
      'sets spec.shards, which is not a count of replicas',
    ],
    ['sharded', { replicas: 2 }, [], 'sets spec.shards, which is not a count of replicas'],
    ['sharded', { replicas: 1, shards: 1 }, [], 'cannot be told whether'],
    ['plain', { replicas: 1, shards: 1 }, [], 'cannot be told whether'],
  ])('of a %s kind with %j are refused (%#)', async (kind, spec, rules, why) =>
    expect(await scale(kind, `${kind}s.example.com`, spec, [...RULES, ...rules])).toEqual([
      spec,
      expect.stringContaining(why),
    ]),
  );

  test('are set where the CRD says that the scale sets them', async () =>
    expect(
      (await scale('plain', 'plains.example.com', { replicas: 1, shards: 1 }, [...RULES, DEFINITIONS]))[0],
    ).toEqual({ replicas: 3, shards: 1 }));
});

test("a Collector's pods are found whatever version its status names", async () => {
  const { namespace, operate, start, untilPodsHave, kubelet } = await scene();
  const collector = await create.collector(namespace, 'main', {
    replicas: 1,
    resources: both({ memory: '64Mi' }),
  });
  const status = { scale: { selector: 'app.kubernetes.io/version=0.1' } };
  await cluster.call('PATCH', collector.path, { status }, 'application/merge-patch+json');
  const labels = {
    'app.kubernetes.io/component': 'opentelemetry-collector',
    'app.kubernetes.io/instance': `${namespace.name}.main`,
  };
  operate(collector, ({ resources }) => ({ labels, main: { name: 'otc-container', resources } }));
  await untilPodsHave('64Mi');
  kubelet.needsMemory = '50Mi';
  await start(
    '--target=opentelemetrycollectors.opentelemetry.io/main',
    '--container=otc-container',
    '--memory=32Mi',
  ).untilLog(/^rolled back/);
  await untilPodsHave('64Mi');
});

// Custom resources as targets, with real CRDs, the real controllers, and an operator of the tests' own.
import { loadAll } from 'js-yaml';
import { beforeAll, describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { playKubelet } from '../support/kubelet.ts';
import { runNanny } from '../support/nanny.ts';
import { both, byValue, container, createNamespace, LIST_NODES, rule } from '../support/objects.ts';
import { installCrd, runOperator } from '../support/operator.ts';
import { setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const create = {};
beforeAll(async () => {
  const resources = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const crds = {
    cache: ['caches.example.com', 'Cache', { version: 'v1alpha2', scales: '.spec.replicas' }],
    strict: ['stricts.example.com', 'Strict', { spec: { type: 'object', properties: { resources } } }],
    prometheus: ['prometheuses.monitoring.coreos.com', 'Prometheus', { scales: '.spec.shards' }],
    rollout: ['rollouts.argoproj.io', 'Rollout', { version: 'v1alpha1', scales: '.spec.replicas' }],
    calico: ['installations.operator.tigera.io', 'Installation', { scope: 'Cluster' }],
  };
  for (const [key, args] of Object.entries(crds)) create[key] = await installCrd(cluster, ...args);
});

const anyGroup = (resources, verbs) => rule(resources, verbs, '*');
const RULES = [
  LIST_NODES,
  anyGroup('caches stricts prometheuses rollouts installations latecomers', 'get patch'),
  anyGroup('caches/scale', 'get update'),
  rule('statefulsets', 'get patch', 'apps'),
  rule('pods', 'list watch'),
  rule('limitranges resourcequotas', 'list'),
  rule('pods/eviction events', 'create'),
  rule('pods/resize', 'patch'),
];
const policyFlag = (...targets) => `--policy=${scratchFile(policyFile(targets))}`;
const cacheTarget = (memory, more = {}) => ({
  workload: 'caches.example.com/shared',
  podSelector: 'app=cache',
  containers: { server: { resourcesPath: 'spec.server.resources', memory } },
  ...more,
});
const emptyScene = (rules = RULES) => setScene(cluster, { rules, workload: null });

async function cacheScene({ passesOn = true, rules = RULES } = {}) {
  const scene = await emptyScene(rules);
  const { namespace } = scene;
  const born = both({ memory: '64Mi', cpu: '1' });
  const cache = await create.cache(namespace, 'shared', {
    replicas: 1,
    server: { resources: born, image: 'v1' },
  });
  const describe = ({ server }) => ({
    labels: { app: 'cache' },
    main: { name: 'server', resources: passesOn ? server.resources : born },
  });
  untilTestEnds(runOperator(cluster, namespace, cache, describe));
  const kubelet = untilTestEnds(playKubelet(cluster, namespace));
  const sizes = async () =>
    (await namespace.pods()).map(
      ({ spec, status }) =>
        status.containerStatuses?.[0].ready && byValue(spec.containers[0].resources).limits.memory,
    );
  const untilPodsHave = (...wanted) =>
    until(
      async () => `pods of ${wanted}, not ${await sizes()}`,
      async () => `${await sizes()}` === `${wanted}`,
    );
  await untilPodsHave('64Mi');
  const command = (...args) =>
    runNanny([...args, `--kubeconfig=${cluster.kubeconfig()}`, `--namespace=${namespace.name}`]);
  return { ...scene, cache, kubelet, untilPodsHave, command };
}

describe('any kind, with a path and a selector', () => {
  test('is sized and scaled, passes its trial, and can be undone and resumed with no policy at hand', async () => {
    const { start, cache, untilPodsHave, command, namespace } = await cacheScene();
    const policy = policyFlag(
      cacheTarget(
        { base: '100Mi', perNode: '1Mi' },
        { replicas: { nodesPerReplica: 2 }, rolloutTimeout: '10s' },
      ),
    );
    const nanny = start(policy);
    await untilPodsHave('103Mi', '103Mi');
    await nanny.untilLog(/has passed its trial/);
    expect(await cache.spec()).toEqual({
      replicas: 2,
      server: { image: 'v1', resources: both({ memory: '103Mi', cpu: '1' }) },
    });
    expect(
      (await namespace.events()).find(({ reason }) => reason === 'Resized').involvedObject,
    ).toMatchObject({ apiVersion: 'example.com/v1alpha2', kind: 'Cache' });
    expect((await command('status', policy)).stdout).toMatch(
      /caches.example.com\/shared +server limits.memory +103Mi +103Mi +settled/,
    );

    for (const _ of ['the size', 'the replicas'])
      expect((await command('undo', 'caches.example.com/shared')).status).toBe(0);
    await untilPodsHave('64Mi');
    await nanny.untilLog(/is paused/);
    await command('resume', 'caches.example.com/shared');
    await untilPodsHave('103Mi', '103Mi');
  });

  test('a size that kills its pod is rolled back, and the pod freed', async () => {
    const { start, kubelet, untilPodsHave } = await cacheScene();
    kubelet.needsMemory = '50Mi';
    await start(policyFlag(cacheTarget({ base: '32Mi' }))).untilLog(/^rolled back .* server was OOM-killed/);
    await untilPodsHave('64Mi');
  });

  test('it learns its way out of an OOM loop', async () => {
    const { start, kubelet, untilPodsHave } = await cacheScene();
    kubelet.needsMemory = '200Mi';
    start(policyFlag(cacheTarget({ base: '64Mi', max: '1Gi', learn: 'up' }, { rolloutTimeout: '20s' })));
    await untilPodsHave('256Mi');
  });

  test('growth beyond a quota is not written', async () => {
    const { once, namespace, cache } = await cacheScene();
    await namespace.quota({ 'limits.memory': '100Mi' });
    const nanny = await once(policyFlag(cacheTarget({ base: '200Mi' })));
    expect([
      nanny.logs(/is not written, .* ResourceQuota/).length,
      (await cache.spec()).server.resources.limits.memory,
    ]).toEqual([1, '64Mi']);
  });

  test('in place, its pods are resized and its spec is left', async () => {
    const { start, cache, untilPodsHave } = await cacheScene();
    start(policyFlag(cacheTarget({ base: '100Mi' }, { resizeMode: 'in-place' })));
    await untilPodsHave('100Mi');
    expect((await cache.spec()).server.resources.limits.memory).toBe('64Mi');
  });

  test('an operator that does not pass the size on is reported', async () => {
    const { start } = await cacheScene({ passesOn: false });
    const nanny = start(policyFlag(cacheTarget({ base: '100Mi' }, { rolloutTimeout: '2s' })));
    await nanny.untilLog(/its operator has not passed the size on to the pods/);
    expect(nanny.logs(/rolled back/)).toEqual([]);
  });

  test('a writer that keeps undoing it is named', async () => {
    const { start, cache } = await cacheScene({ passesOn: false });
    const nanny = start(policyFlag(cacheTarget({ base: '100Mi' })));
    await until(
      'a conflict',
      async () => {
        await cache.edit({ server: { resources: both({ memory: '64Mi' }) } }, 'argocd-controller');
        return nanny.logs(/"argocd-controller" keeps reverting/).length > 0;
      },
      undefined,
      300,
    );
  });

  test('for the workload that it owns, check and the log print the target to use', async () => {
    const { once, check } = await cacheScene();
    const flags = ['--target=statefulset/addon', '--container=server', '--memory=64Mi'];
    for (const run of [once, check])
      expect((await run(flags)).stdout).toMatch(
        /is controlled by the Cache shared.* Use the target caches.example.com\/shared/,
      );
  });

  test('check gives the rights that are missing, and they are enough', async () => {
    const { check, once, account, cache } = await cacheScene({ rules: [] });
    const policy = policyFlag(cacheTarget({ base: '100Mi' }, { replicas: { nodesPerReplica: 1 } }));
    const { missingRbac } = JSON.parse((await check(policy, '-o=json')).stdout);
    const rules = loadAll(missingRbac).flatMap((object) => object?.rules ?? []);
    expect(rules.map(({ resources, verbs }) => `${verbs} ${resources}`).sort()).toEqual([
      'get,patch caches',
      'get,update caches/scale',
      'list nodes',
      'list pods',
    ]);
    await account.grant(rules);
    expect([
      (await check(policy)).status,
      (await once(policy)).status,
      (await cache.spec()).replicas,
    ]).toEqual([0, 0, 3]);
  });
});

describe('a known kind', () => {
  test('Prometheus gets replicas, and never shards', async () => {
    const { once, namespace } = await emptyScene();
    const prometheus = await create.prometheus(namespace, 'main', { shards: 1 });
    const target = {
      workload: 'prometheuses.monitoring.coreos.com/main',
      replicas: { nodesPerReplica: 1 },
      containers: { prometheus: { memory: { base: '1Gi' } } },
    };
    expect((await once(policyFlag(target))).status).toBe(0);
    expect(await prometheus.spec()).toEqual({ shards: 1, replicas: 3, resources: both({ memory: '1Gi' }) });
  });

  test("a pod template's other containers, and the rest of its lists, stay as they were", async () => {
    const { once, namespace } = await emptyScene();
    const specWith = (resources) => ({
      selector: { matchLabels: { app: 'web' } },
      template: {
        spec: {
          containers: [
            container('side', both({ cpu: 0.5 })),
            container('main', resources, { args: ['a', 'b'] }),
          ],
        },
      },
    });
    const rollout = await create.rollout(
      namespace,
      'web',
      specWith({ requests: { cpu: 1, memory: '5Mi' }, limits: { cpu: 2 } }),
    );
    await once('--target=rollouts.argoproj.io/web', '--container=main', '--cpu=250m', '--cpu-limit=none');
    expect(await rollout.spec()).toEqual(specWith({ requests: { cpu: '250m', memory: '5Mi' }, limits: {} }));
  });

  test("Calico's Installation is cluster-scoped, and each of its components is a target", async () => {
    const { once } = await emptyScene();
    const installation = await create.calico(await createNamespace(cluster, 'calico-system'), 'default', {});
    const memory = { base: '100Mi' };
    const nanny = await once(
      policyFlag({
        workload: 'installations.operator.tigera.io/default',
        containers: { 'calico-typha': { memory }, 'calico-node': { memory } },
      }),
    );
    const component = (name) => ({
      spec: { template: { spec: { containers: [{ name, resources: both({ memory: '100Mi' }) }] } } },
    });
    expect(await installation.spec()).toEqual({
      typhaDeployment: component('calico-typha'),
      calicoNodeDaemonSet: component('calico-node'),
    });
    expect(
      nanny.logs(/^resized calico-system\/installations.operator.tigera.io\/default\/calico-/),
    ).toHaveLength(2);
  });
});

test('a CRD that is not installed yet is waited for', async () => {
  const { start, once, namespace } = await emptyScene();
  const target = cacheTarget({ base: '100Mi' }, { workload: 'latecomers.example.org/one' });
  expect((await once(policyFlag({ ...target, optional: true }))).status).toBe(0);
  const nanny = start(policyFlag(target));
  await nanny.untilLog(/the cluster serves no latecomers.example.org, so the nanny waits/);
  const one = await (await installCrd(cluster, 'latecomers.example.org', 'Latecomer'))(namespace, 'one', {});
  await until('the resize', async () => (await one.spec()).server?.resources.limits.memory === '100Mi');
});

test.each([
  ['strict', { resourcesPath: 'spec.sever.resources' }, 'app=a', /unknown field.*check resourcesPath/],
  [
    'cache',
    { resourcesPath: 'spec.resources.requests.cpu' },
    'app=a',
    /resourcesPath spec.resources.requests.cpu leads to something other/,
  ],
  ['cache', {}, 'app=a', /not known where the resources of main are; give its resourcesPath/],
  ['cache', { resourcesPath: 'spec.resources' }, undefined, /give podSelector/],
  [
    'cache',
    { resourcesPath: 'metadata.labels' },
    'app=a',
    /containers.main.resourcesPath: .* is not a path under spec/,
  ],
])(
  'a %s with %o and the selector %s is refused, and is not changed',
  async (kind, place, podSelector, message) => {
    const { once, namespace } = await emptyScene();
    const resource = await create[kind](namespace, 'one', { resources: { requests: { cpu: '1' } } });
    const before = await resource.read();
    const nanny = await once(
      policyFlag({
        workload: `${kind}s.example.com/one`,
        podSelector,
        containers: { main: { ...place, memory: { base: '1Gi' } } },
      }),
    );
    expect([nanny.status > 0, nanny.stdout + nanny.stderr, await resource.read()]).toEqual([
      true,
      expect.stringMatching(message),
      before,
    ]);
  },
);

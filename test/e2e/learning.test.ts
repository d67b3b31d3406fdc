import { beforeAll, describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { runNanny } from '../support/nanny.ts';
import { both, rule } from '../support/objects.ts';
import { publishUsage, serveMetricsApi } from '../support/pod-metrics.ts';
import { setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const RULES = [...WATCHFUL_RULES, rule('pods', 'list', 'metrics.k8s.io')];
const scene = (memory, rules = RULES) =>
  setPodScene(cluster, { replicas: 1, rules, resources: both({ memory }) });
const learning = (memory) => [...ADDON, `--memory=${memory}`, '--max-memory=1Gi', '--learn-memory=up'];
const command = ({ name }, ...args) =>
  runNanny([...args.flat(), `--kubeconfig=${cluster.kubeconfig()}`, `--namespace=${name}`]);
const untilLimit = (addon, memory) =>
  until(`a limit of ${memory}`, async () => (await addon.resources()).limits.memory === memory);

describe('with no metrics API', () => {
  test('an addon grows out of an OOM loop, stays grown after a restart, and can be forgotten', async () => {
    const { start, once, kubelet, addon, namespace, untilReady } = await scene('48Mi');
    kubelet.needsMemory = '100Mi';
    const nanny = start(learning('48Mi'), '--scale-up-delay=1h');
    await untilLimit(addon, '192Mi');
    await untilReady();
    expect(nanny.logs(/^resized/).map(({ cause, changes }) => [cause, changes[0].to])).toEqual([
      ['OOM kill', '96Mi'],
      ['OOM kill', '192Mi'],
    ]);
    await nanny.untilLog(/serves no metrics.k8s.io/);
    expect((await nanny.get('/readyz')).status).toBe(200);
    await nanny.stop();

    await once(learning('48Mi'), '--oom-guard=0');
    const { stdout } = await command(namespace, 'status', learning('48Mi'));
    expect(stdout).toMatch(/limits.memory +192Mi +192Mi .* from 96Mi \(3 nodes, OOM kill\)/);
    expect(
      (await command(namespace, 'recommend', '--target=deployment/addon', '--container=main')).stdout,
    ).toContain('memory: {base: 240Mi');

    kubelet.needsMemory = '0';
    expect((await command(namespace, 'forget', 'deployment/addon')).status).toBe(0);
    const nothing = await command(namespace, 'recommend', '--target=deployment/addon', '--container=main');
    expect([nothing.status, nothing.stdout, nothing.stderr]).toEqual([
      1,
      '',
      expect.stringContaining('nothing has been learnt'),
    ]);
    await once(learning('48Mi'), '--oom-guard=0');
    expect((await addon.resources()).limits.memory).toBe('48Mi');
  });

  test('at its maximum it says so, in the log, an Event and the metrics', async () => {
    const { start, kubelet, namespace } = await scene('48Mi');
    kubelet.needsMemory = '100Mi';
    const nanny = start(learning('48Mi'), '--max-memory=64Mi');
    await nanny.untilLog(/OOM-killed at 64Mi and gets no more, because it has reached its max/);
    expect(await nanny.metric('pod_nanny_condition', { condition: 'cannot-grow' })).toBe(1);
    await until('the Event', async () =>
      (await namespace.events()).some(({ reason }) => reason === 'CannotGrow'),
    );
  });
});

test("a LimitRange's default limit does not keep an addon in its OOM loop", async () => {
  const { start, kubelet, addon, namespace, untilReady, pods } = await setPodScene(cluster, {
    replicas: 1,
    rules: RULES,
    resources: {},
  });
  await namespace.limitRange({
    type: 'Container',
    default: { memory: '128Mi' },
    defaultRequest: { memory: '64Mi' },
  });
  await cluster.call('DELETE', `${namespace.core}/pods`);
  kubelet.needsMemory = '200Mi';
  await until('the loop', async () => (await pods())[0]?.status.containerStatuses?.[0].restartCount > 0);
  start(learning('256Mi'));
  await until('a limit of 256Mi', async () => (await addon.resources()).limits?.memory === '256Mi');
  await untilReady();
});

test('check and status name a HorizontalPodAutoscaler that divides by a learnt request', async () => {
  const { namespace } = await scene('100Mi');
  await cluster.call('POST', `/apis/autoscaling/v2/namespaces/${namespace.name}/horizontalpodautoscalers`, {
    metadata: { name: 'by-cpu' },
    spec: {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'addon' },
      maxReplicas: 20,
      metrics: [
        {
          type: 'Resource',
          resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 60 } },
        },
      ],
    },
  });
  for (const name of ['check', 'status']) {
    const { stdout } = await command(namespace, name, ADDON, '--cpu=500m', '--max-cpu=2', '--learn-cpu=both');
    expect(stdout).toContain('the HorizontalPodAutoscaler by-cpu scales it by the utilisation of cpu');
  }
});

test('check says what a limit that equals a learnt request risks', async () => {
  const { namespace } = await scene('100Mi');
  const check = async (...more) => (await command(namespace, 'check', learning('100Mi'), more)).stdout;
  expect(await check('--learn-memory=both')).toContain('gets it OOM-killed once; set "limit: learn"');
  expect(await check('--learn-memory=both', '--memory-limit=learn')).not.toContain('OOM-killed once');
});

test('the targets of a namespace share one read of usage, and no poll waits for it', async () => {
  const { start, proxy, namespace } = await setScene(cluster, { via: 'api', rules: RULES, workload: null });
  const names = range(0, 12).map((index) => `addon-${index}`);
  for (const name of names) await namespace.createWorkload({ name, spec: { replicas: 0 } });
  const isUsage = ({ url }) => url.includes('metrics.k8s.io');
  proxy.intercept = (exchange) => isUsage(exchange) && new Promise(() => {});
  const containers = { main: { memory: { base: '100Mi', max: '1Gi', learn: 'up' } } };
  const policy = policyFile(names.map((name) => ({ workload: `deployment/${name}`, containers })));
  const nanny = start(`--policy=${scratchFile(policy)}`);
  await nanny.polls(10 * names.length);
  await nanny.untilLog(/metrics.k8s.io does not answer/);
  expect(proxy.requests.filter(isUsage).length).toBeLessThan(names.length / 2);
});

describe('with one', () => {
  beforeAll(() => serveMetricsApi(cluster));
  const readsOfUsage = (account) => account.requests().filter(({ uri }) => uri.includes('metrics.k8s.io'));

  test('use near the limit raises it, and status and the metrics show why', async () => {
    const { start, addon, namespace, account } = await scene('100Mi');
    await publishUsage(cluster, namespace, { memory: '97280Ki' });
    const nanny = start(learning('100Mi'));
    await untilLimit(addon, '114Mi');
    await nanny.untilLog(/since its use peaks at about 95Mi at this count \(cause: usage\)/);
    await nanny.polls(20);
    expect(readsOfUsage(account)).toHaveLength(1);
    const figures = await Promise.all(
      ['peak', 'formula', 'learnt'].map((part) => nanny.metric(`pod_nanny_${part}_resources`)),
    );
    expect(figures.map((bytes) => bytes / 2 ** 20)).toEqual([95, 100, 114]);
    expect((await command(namespace, 'status', learning('100Mi'))).stdout).toMatch(
      /PEAK +FORMULA +LEARNT\n.* 95Mi +100Mi +114Mi/,
    );
  });

  test('without learn, the nanny reads no usage and has no series of it', async () => {
    const { start, account } = await scene('100Mi');
    const nanny = start(ADDON, '--memory=100Mi');
    await nanny.polls(5);
    expect(readsOfUsage(account)).toEqual([]);
    expect((await nanny.get('/metrics')).text).not.toMatch(
      /^pod_nanny_(peak|learnt|formula)|condition="leak"/m,
    );
  });

  test.each([
    ['4Gi', 'far too high: it gives 4Gi, and 95Mi is in use now'],
    ['100Mi', 'nearly too low: it gives 100Mi'],
    ['200Mi', undefined],
  ])('status and check judge a formula of %s', async (memory, advice) => {
    const { namespace } = await scene('100Mi');
    await publishUsage(cluster, namespace, { memory: '95Mi' });
    for (const name of ['status', 'check']) {
      const { stdout, status } = await command(namespace, name, ADDON, `--memory=${memory}`);
      expect([status, /the formula for memory of main is (.*)/.exec(stdout)?.[1]]).toEqual([
        0,
        advice && expect.stringContaining(advice),
      ]);
    }
  });

  test('check asks for the right to read usage, and a nanny without it says so', async () => {
    const { check, once } = await scene('100Mi', WATCHFUL_RULES);
    const { status, stdout } = await check(learning('100Mi'));
    expect([status, stdout]).toEqual([1, expect.stringContaining('may not list pods.metrics.k8s.io')]);
    const nanny = await once(learning('100Mi'));
    expect([nanny.status, nanny.logs(/its usage cannot be read.*RBAC forbids/).length]).toEqual([0, 1]);
  });
});

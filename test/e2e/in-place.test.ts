import { describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { both, byValue, container, LEAST_RULES, rule, setNodes } from '../support/objects.ts';
import { BORN_AS, IN_PLACE_RULES, setPodScene } from '../support/pod-scene.ts';
import { SIZED_ADDON, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const IN_PLACE = [...SIZED_ADDON, '--resize-mode=in-place'];
const OR_RECREATE = [...SIZED_ADDON, '--resize-mode=in-place-or-recreate'];
const inPlaceCount = (nanny, result) => nanny.metric('pod_nanny_in_place_resizes_total', { result });

test('pods grow and shrink with the same UIDs, under an unchanged template', async () => {
  const { start, addon, uids, untilPodsHave, namespace, account } = await setPodScene(cluster);
  const before = await uids();
  const nanny = start(IN_PLACE, '--memory=64Mi', '--extra-memory=1Mi');
  await untilPodsHave('130m');
  await until('both to be applied', async () => (await inPlaceCount(nanny, 'applied')) === 2);
  await setNodes(cluster, 2);
  await untilPodsHave('120m');
  await until('both to be applied', async () => (await inPlaceCount(nanny, 'applied')) === 4);
  await nanny.polls(2);

  expect([await uids(), await addon.resources()]).toEqual([before, BORN_AS]);
  expect(await addon.templateWriters()).not.toContain('pod-nanny');
  expect([await inPlaceCount(nanny, 'requested'), await inPlaceCount(nanny, 'fallen-back')]).toEqual([4, 0]);
  expect((await namespace.events()).map(({ reason }) => reason)).toEqual(
    expect.arrayContaining(['InPlaceResizeRequested', 'InPlaceResizeApplied']),
  );
  expect(account.requests('list', 'pods')).toHaveLength(1);
});

test.each(['StatefulSet', 'DaemonSet', 'ReplicaSet'])("a %s's pods are resized too", async (kind) => {
  const { start, addon, untilPodsHave } = await setPodScene(cluster, { kind });
  start(`--target=${kind}/addon`, IN_PLACE.slice(1));
  await untilPodsHave('130m');
  expect(await addon.templateWriters()).not.toContain('pod-nanny');
});

test('a native sidecar is resized, by a policy', async () => {
  const { start, pods } = await setPodScene(cluster, {
    replicas: 1,
    pod: { initContainers: [container('proxy', BORN_AS, { restartPolicy: 'Always' })] },
  });
  const target = {
    workload: 'deployment/addon',
    resizeMode: 'in-place',
    containers: { proxy: { cpu: { perNode: '100m' } } },
  };
  await start(`--policy=${scratchFile(policyFile([target]))}`).untilLog(/the kubelet applied/);
  expect(byValue((await pods())[0].spec.initContainers[0].resources)).toEqual(
    both({ cpu: '300m', memory: '64Mi' }),
  );
});

test('foreign, finished and terminating pods are left alone', async () => {
  const { start, namespace, pods, resizes, addon } = await setPodScene(cluster, {
    replicas: 3,
    kind: 'Deployment',
  });
  const owner = {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    name: (await pods())[0].metadata.ownerReferences[0].name,
    uid: 'another',
    controller: true,
  };
  const lookalike = { labels: { app: 'addon' }, spec: { containers: [container('main', BORN_AS)] } };
  await namespace.createPod('bare', lookalike);
  await namespace.createPod('foreign', { ...lookalike, ownerReferences: [owner] });
  const [finished, terminating] = (await pods()).map(
    ({ metadata }) => `${namespace.core}/pods/${metadata.name}`,
  );
  await cluster.call('PATCH', `${finished}/status`, { status: { phase: 'Failed' } });
  await cluster.call('PATCH', terminating, { metadata: { finalizers: ['example.com/hold'] } });
  await cluster.call('DELETE', terminating);

  const nanny = start(IN_PLACE);
  await until('three pods', async () => (await inPlaceCount(nanny, 'applied')) === 3);
  await nanny.polls(3);
  const spared = [finished, terminating, '/bare/', '/foreign/'];
  expect(resizes().filter(({ uri }) => spared.some((path) => uri.includes(path)))).toEqual([]);
  expect(await addon.templateWriters()).not.toContain('pod-nanny');
});

test('a delay holds the pods, then lets all of them follow the first', async () => {
  const { start, untilPodsHave, resizes } = await setPodScene(cluster, { replicas: 3 });
  const held = start(IN_PLACE, '--scale-up-delay=1h');
  await held.polls(3, 'scale_up_down_delay');
  expect(resizes()).toEqual([]);
  await held.stop();

  const nanny = start(IN_PLACE, '--scale-up-delay=2s');
  await nanny.untilLog(/requested an in-place resize/);
  const holds = await nanny.metric('pod_nanny_holds_total', { reason: 'scale-up-delay' });
  await untilPodsHave('130m');
  expect(await nanny.metric('pod_nanny_holds_total', { reason: 'scale-up-delay' })).toBe(holds);
});

test('replacements catch up through a delay and a restart of the nanny, and are no conflict', async () => {
  const { start, untilPodsHave, pods, namespace } = await setPodScene(cluster);
  const replace = async () =>
    cluster.call('DELETE', `${namespace.core}/pods/${(await pods())[0].metadata.name}`);
  const first = start(IN_PLACE);
  await untilPodsHave('130m');
  await first.stop();

  await replace();
  const nanny = start(IN_PLACE, '--scale-up-delay=1h');
  for (const _ of range(0, 4)) {
    await untilPodsHave('130m');
    await replace();
  }
  await untilPodsHave('130m');
  expect(nanny.logs(/fight/)).toEqual([]);
});

test('a writer that keeps resizing a pod back is not fought', async () => {
  const { start, untilPodsHave, pods, namespace, cpus } = await setPodScene(cluster, { replicas: 1 });
  const nanny = start(IN_PLACE);
  for (const _ of range(0, 3)) {
    await untilPodsHave('130m');
    const path = `${namespace.core}/pods/${(await pods())[0].metadata.name}/resize?fieldManager=vpa-updater`;
    await cluster.call('PATCH', path, { spec: { containers: [{ name: 'main', resources: BORN_AS }] } });
  }
  expect((await nanny.untilLog(/fight/)).msg).toContain('"vpa-updater"');
  expect(await cpus()).toEqual(['50m']);
});

test('an OOM kill holds the memory of running pods', async () => {
  const { start, pods, namespace, resizes } = await setPodScene(cluster, { replicas: 1 });
  const [{ metadata, status }] = await pods();
  status.containerStatuses[0].lastState = {
    terminated: { reason: 'OOMKilled', exitCode: 137, finishedAt: new Date().toISOString() },
  };
  await cluster.call('PATCH', `${namespace.core}/pods/${metadata.name}/status`, { status });
  await start(IN_PLACE, '--cpu=MISSING', '--memory=32Mi').untilLog(/recently OOM-killed/);
  expect(resizes()).toEqual([]);
});

test('one pod goes first, and then ten at a time', async () => {
  const { start, kubelet, cpus, untilPodsHave } = await setPodScene(cluster, { replicas: 14 });
  const resized = async () => (await cpus()).filter((cpu) => cpu === '130m').length;
  let first = '';
  kubelet.answer = ({ metadata }) => {
    first ||= metadata.name;
    return 'ignore';
  };
  const nanny = start(IN_PLACE);
  await nanny.polls(8);
  expect(await resized()).toBe(1);

  kubelet.answer = ({ metadata }) => (metadata.name === first ? 'apply' : 'ignore');
  await nanny.untilLog(/the kubelet applied/);
  await nanny.polls(5);
  expect(await resized()).toBe(11);
  kubelet.answer = () => 'apply';
  await untilPodsHave('130m');
});

test('containers that restart are resized one pod at a time, each once the last is ready', async () => {
  const main = { resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'RestartContainer' }] };
  const { start, kubelet, cpus, pods } = await setPodScene(cluster, { replicas: 3, main });
  const recovered = new Set();
  kubelet.answer = ({ metadata }) => (recovered.has(metadata.name) ? 'apply' : 'restart');
  const nanny = start(IN_PLACE);
  for (const done of [1, 2, 3]) {
    const restarting = await until('a restart', async () =>
      (await pods()).find(
        ({ metadata, status }) => !recovered.has(metadata.name) && !status.containerStatuses[0].ready,
      ),
    );
    await nanny.polls(4);
    expect((await cpus()).filter((cpu) => cpu === '130m')).toHaveLength(done);
    recovered.add(restarting.metadata.name);
  }
});

test('a restarted nanny does not take an unready canary for proof', async () => {
  const main = { resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'RestartContainer' }] };
  const { start, kubelet, cpus, pods } = await setPodScene(cluster, { replicas: 3, main });
  kubelet.answer = () => 'restart';
  const first = start(IN_PLACE);
  await until('a restart', async () =>
    (await pods()).some(({ status }) => !status.containerStatuses[0].ready),
  );
  await first.stop();
  await start(IN_PLACE).polls(5);
  expect(await cpus()).toEqual(['130m', '50m', '50m']);
});

test('--dry-run and check resize nothing', async () => {
  const { start, check, cpus } = await setPodScene(cluster);
  await start(OR_RECREATE, '--dry-run').untilLog(/would resize.*dry run/);
  const { status, stdout } = await check(IN_PLACE);
  expect([status, stdout]).toEqual([
    0,
    expect.stringMatching(
      /may patch pods\/resize[\s\S]*supports in-place[\s\S]*dry run of the in-place resize passes/,
    ),
  ]);
  expect(await cpus()).toEqual(['50m', '50m']);
});

describe.each([
  ['Infeasible', { answer: 'Infeasible' }, /the kubelet reports Infeasible: says the test/],
  ['an Error for too long', { answer: 'Error', flags: '--resize-grace-period=1s' }, /still Error after 1s/],
  [
    'Deferred for too long',
    { answer: 'Deferred', flags: '--resize-grace-period=1s' },
    /still Deferred after 1s/,
  ],
  [
    'no answer for too long',
    { answer: 'ignore', flags: '--resize-grace-period=1s' },
    /still unfinished after 1s/,
  ],
  [
    'no right to resize',
    { rules: IN_PLACE_RULES.filter(({ resources }) => resources[0] !== 'pods/resize') },
    /resources: \["pods\/resize"\]/,
  ],
  ['no right to list pods', { rules: [...LEAST_RULES, rule('events', 'create')] }, /cannot list pods/],
  ['a change of QoS class', { resources: {} }, /QOS/],
  ['a limit to remove', { flags: '--cpu-limit=none' }, /a limit cannot be removed/],
  ['ephemeral storage', { flags: '--storage=1Gi' }, /ephemeral-storage cannot be changed/],
])('with %s', (_, { answer = 'apply', flags = [], ...options }, cause) => {
  async function failingScene() {
    const scene = await setPodScene(cluster, options);
    scene.kubelet.answer = () => answer;
    return scene;
  }

  test('in-place reports the cause once, and backs off', async () => {
    const { start, addon, resizes } = await failingScene();
    const nanny = start(IN_PLACE, flags);
    await nanny.untilLog(cause);
    await nanny.polls(10);
    expect(nanny.logs(cause)).toHaveLength(1);
    expect(await addon.templateWriters()).not.toContain('pod-nanny');
    expect(resizes().length).toBeLessThanOrEqual(3);
  });

  test('in-place-or-recreate writes the template once, and leaves the old pods to roll', async () => {
    const { start, addon, resizes, kubelet, untilPodsHave, namespace, account } = await failingScene();
    kubelet.startsPods = false;
    const first = start(OR_RECREATE, flags);
    await addon.untilCpu('130m');
    await first.polls(3);
    expect(first.logs(cause)).toMatchObject([
      { level: 'warn', msg: expect.stringContaining('falling back') },
    ]);
    expect(await inPlaceCount(first, 'fallen-back')).toBe(1);
    expect(
      (await namespace.events()).filter(({ reason }) => reason === 'InPlaceResizeFellBack'),
    ).toHaveLength(1);

    // As a sidecar would be, it is restarted in the middle of the rollout.
    await first.stop();
    await start(OR_RECREATE, flags).polls(3, 'resources_within_limits');
    kubelet.startsPods = true;
    await untilPodsHave('130m');
    expect(await addon.annotation('deployment.kubernetes.io/revision')).toBe('2');
    // The others store the phases of the two revisions.
    expect(
      account.requests('patch', 'deployments').filter(({ code }) => code === 200).length,
    ).toBeLessThanOrEqual(5);
    expect(resizes().length).toBeLessThanOrEqual(1);
  });
});

test('after a fallback has rolled out, the next resize is in place again', async () => {
  const { start, addon, untilPodsHave, uids } = await setPodScene(cluster, { resources: {} });
  start(OR_RECREATE);
  await untilPodsHave('130m');
  const before = await uids();
  await setNodes(cluster, 4);
  await untilPodsHave('140m');
  expect([await uids(), await addon.cpu()]).toEqual([before, '130m']);
});

// `undo`, `pause` and `resume` when things are going wrong.
import { expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { runNanny } from '../support/nanny.ts';
import { both, LEAST_RULES } from '../support/objects.ts';
import { setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { CPA_RULES } from '../support/replicas.ts';
import { ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { runTool } from '../support/tools.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const commandIn =
  ({ name }, server = {}) =>
  (...args) =>
    runNanny([
      ...args.flat(2),
      `--kubeconfig=${cluster.kubeconfig(undefined, server)}`,
      `--namespace=${name}`,
    ]);
const policyFlag = (...targets) => `--policy=${scratchFile(policyFile(targets))}`;
const sized = (name, memory = '64Mi') => ({
  workload: `deployment/${name}`,
  containers: { main: { memory: { base: memory } } },
});

test.each([
  ['learning', ['--memory=64Mi', '--max-memory=1Gi', '--learn-memory=up']],
  ['a larger formula', ['--memory=128Mi']],
])('undo refuses to go back into an OOM loop that %s has ended', async (_, flags) => {
  const { start, kubelet, addon, namespace, pods } = await setPodScene(cluster, {
    replicas: 1,
    rules: WATCHFUL_RULES,
  });
  kubelet.needsMemory = '100Mi';
  await until('the loop', async () => (await pods())[0].status.containerStatuses[0].restartCount > 0);
  const nanny = start(ADDON, flags);
  await nanny.untilLog(/^resized/);
  await nanny.stop();
  const undo = (...more) => commandIn(namespace)('undo', 'deployment/addon', more);
  for (const more of [['--dry-run'], []])
    expect(await undo(more)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/main was OOM-killed with a limit of 64Mi.*--force/),
    });
  expect([(await addon.resources()).limits.memory, await addon.annotation('pod-nanny/paused')]).toEqual([
    '128Mi',
    undefined,
  ]);
  expect((await undo('--force')).stdout).toContain('Beware that main was OOM-killed');
  expect((await addon.resources()).limits.memory).toBe('64Mi');
});

test("undo refuses to bring another writer's values back", async () => {
  const { once, addon, namespace } = await setScene(cluster, {
    nodes: 8,
    rules: [...LEAST_RULES, ...CPA_RULES],
  });
  const policy = policyFlag({ workload: 'deployment/addon', replicas: { nodesPerReplica: 1 } });
  await once(policy);
  await cluster.call('PATCH', `${addon.path}?fieldManager=helm`, { spec: { replicas: 1 } });
  await once(policy);
  expect(await commandIn(namespace)('undo', 'deployment/addon', '--dry-run')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/replicas 8 -> 1.*another writer's/),
  });
});

test('a pause of all shortens no pause, and can be ended by itself', async () => {
  const { namespace } = await setScene(cluster, { workload: null });
  const names = ['free', 'briefly', 'for-good'];
  const addons = await Promise.all(names.map((name) => namespace.createWorkload({ name })));
  const [command, all] = [commandIn(namespace), ['--all', policyFlag(...names.map((name) => sized(name)))]];
  const pauses = () =>
    Promise.all(
      addons.map(async (addon) => [
        await addon.annotation('pod-nanny/paused'),
        await addon.annotation('pod-nanny/paused-reason'),
      ]),
    );
  await command('pause', 'deployment/briefly', '--for=1h', '--reason=mine');
  await command('pause', 'deployment/for-good');
  const before = await pauses();

  await command('pause', all, '--for=15s');
  expect((await pauses()).slice(1)).toEqual(before.slice(1));
  await command('pause', all, '--reason=freeze');
  expect(await pauses()).toEqual([['true', 'freeze'], ['true', 'freeze'], before[2]]);
  expect((await command('resume', all, '--only-freeze')).status).toBe(0);
  expect(await pauses()).toEqual(before);
});

test('resume can keep the backoffs', async () => {
  const { start, kubelet, addon, namespace } = await setPodScene(cluster, { replicas: 1 });
  kubelet.needsMemory = '50Mi';
  const nanny = start(ADDON, '--memory=32Mi');
  await nanny.untilLog(/^rolled back/);
  await nanny.stop();
  const backoffsAfter = async (...more) => {
    await commandIn(namespace)('pause', 'deployment/addon');
    await commandIn(namespace)('resume', 'deployment/addon', more);
    return [
      JSON.parse(await addon.annotation('pod-nanny/resizes')).bounds?.length,
      await addon.annotation('pod-nanny/paused'),
    ];
  };
  expect(await backoffsAfter('--keep-backoffs')).toEqual([2, undefined]);
  expect(await backoffsAfter()).toEqual([undefined, undefined]);
});

test('a pause of all gets past resets and throttling, and lists what failed', async () => {
  const { namespace, proxy } = await setScene(cluster, { workload: null, via: 'api' });
  const names = range(0, 20).map((index) => `addon-${index}`);
  const addons = await Promise.all(
    names.map((name) => namespace.createWorkload({ name, spec: { replicas: 0 } })),
  );
  const attempts = new Map();
  proxy.intercept = ({ url, method, response, refuse }) => {
    const attempt = attempts.set(method + url, (attempts.get(method + url) ?? 0) + 1).get(method + url);
    if (url.includes('addon-7')) return refuse(503);
    if (attempt > 1) return false;
    return method === 'GET' ? refuse(429, { 'retry-after': '1' }) : (response.destroy() ?? true);
  };
  const command = commandIn(namespace, { server: `https://127.0.0.1:${proxy.port}` });
  const { status, stderr } = await command('pause', '--all', policyFlag(...names.map((name) => sized(name))));
  const paused = await Promise.all(addons.map((addon) => addon.annotation('pod-nanny/paused')));
  expect([status, names.filter((_, index) => !paused[index])]).toEqual([1, ['addon-7']]);
  expect(stderr).toContain(`it failed for 1 of 20: ${namespace.name}/deployment/addon-7.`);
});

test('the undo of a restart brings no old pause back', async () => {
  const { addon, namespace, once, untilReady } = await setPodScene(cluster, { replicas: 1 });
  const command = commandIn(namespace);
  await command('pause', 'deployment/addon');
  await untilReady();
  await command('resume', 'deployment/addon');
  for (const verb of ['restart', 'undo']) {
    await runTool('kubectl', [
      'rollout',
      verb,
      'deployment/addon',
      `--kubeconfig=${cluster.kubeconfig()}`,
      `-n=${namespace.name}`,
    ]);
    await untilReady();
  }
  expect(await addon.annotation('pod-nanny/paused')).toBe('true');
  await once(ADDON, '--memory=100Mi');
  expect([await addon.resources(), await addon.annotation('pod-nanny/paused')]).toEqual([
    both({ cpu: '50m', memory: '100Mi' }),
    undefined,
  ]);
});

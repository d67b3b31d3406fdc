// What `status`, `history`, `pause` and `undo` tell a person who has been paged.
import { expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { runNanny } from '../support/nanny.ts';
import { both, container, grant, LIST_NODES, setNodes } from '../support/objects.ts';
import { setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { CPA_RULES } from '../support/replicas.ts';
import { ADDON, SIZED_ADDON, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });

async function scene(options = {}) {
  const set = await setPodScene(cluster, {
    replicas: 1,
    rules: [...WATCHFUL_RULES, ...CPA_RULES],
    ...options,
  });
  const anywhere = (...args) => runNanny([...args.flat(), `--kubeconfig=${cluster.kubeconfig()}`]);
  return { ...set, anywhere, command: (...args) => anywhere(...args, `--namespace=${set.namespace.name}`) };
}

/** A Deployment that says that it runs a nanny for these targets. */
async function installNanny({ namespace }, targets, name = 'pod-nanny', replicas = 1) {
  await cluster.call('POST', `${namespace.core}/configmaps`, {
    metadata: { name },
    data: { policy: policyFile(targets) },
  });
  const nanny = container(
    'nanny',
    {},
    {
      command: ['/pod_nanny', '--policy=/etc/nanny/policy'],
      volumeMounts: [{ name: 'policy', mountPath: '/etc/nanny' }],
    },
  );
  const installed = await namespace.createWorkload({
    name,
    spec: { replicas },
    pod: { containers: [nanny], volumes: [{ name: 'policy', configMap: { name } }] },
  });
  await until('the nanny', async () => ((await installed.read()).status.readyReplicas ?? 0) === replicas);
  return installed;
}
const AS_BORN = { workload: 'deployment/addon', containers: { main: { memory: { base: '64Mi' } } } };

test.each([
  [
    'an OOM loop',
    ({ kubelet }) => Object.assign(kubelet, { needsMemory: '1Gi' }),
    /unhealthy .* 0\/1 ready, OOM loop/,
  ],
  [
    'a Pending pod',
    async ({ kubelet, addon }) => [
      Object.assign(kubelet, { startsPods: false }),
      await cluster.call('PATCH', addon.path, { spec: { replicas: 2 } }),
    ],
    /unhealthy .* 1\/2 ready, Pending/,
  ],
  [
    'pods of another size',
    async ({ addon }) => [
      await cluster.call('PATCH', addon.path, { spec: { paused: true } }),
      await addon.setResources(both({ memory: '65Mi' })),
    ],
    /not applied .* 1 at another size/,
  ],
])('status does not call %s settled, and can fail for it', async (_, cause, shown) => {
  const set = await scene();
  const status = (...more) => set.command('status', ADDON, '--memory=64Mi', '--threshold=5', more);
  expect(await status('--fail')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/settled .* 1\/1 ready/),
  });
  await cause(set);
  await until('the trouble', async () => shown.test((await status()).stdout));
  expect([(await status()).status, (await status('--fail')).status]).toEqual([0, 3]);
});

test('status finds the only nanny, takes the name of a target, and says when nobody is acting', async () => {
  const set = await scene();
  const { command, anywhere, namespace } = set;
  expect(await command('status')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no nanny was found'),
  });
  const nanny = await installNanny(set, [{ ...AS_BORN, replicas: { nodesPerReplica: 9 } }]);
  expect((await command('status', '--fail')).stdout).toMatch(
    /Nanny: \S+pod-nanny, 1\/1 ready[\s\S]*limits.memory[\s\S]*replicas/,
  );
  const { targets } = JSON.parse(
    (await anywhere('status', `${namespace.name}/deployment/addon/scale`, '-o=json')).stdout,
  );
  expect(targets.map(({ target }) => target)).toEqual([`${namespace.name}/deployment/addon/scale`]);
  expect((await command('status', 'deployment/typo')).stderr).toContain('is not a target; the targets are');

  await cluster.call('PATCH', nanny.path, { spec: { replicas: 0 } });
  expect(await command('status', '--fail')).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('nobody is acting'),
  });
  await installNanny(set, [], 'second', 0);
  expect((await command('status')).stderr).toContain(
    'choose with --from=deployment/pod-nanny or --from=deployment/second',
  );
});

test('pausing the nanny itself gives the command that works, and the reason is shown', async () => {
  const set = await scene();
  const { command, anywhere, addon } = set;
  await installNanny(set, [AS_BORN, { ...AS_BORN, workload: 'deployment/absent', optional: true }]);
  const { stdout, stderr } = await command('pause', 'deployment/pod-nanny');
  expect([stdout, await addon.annotation('pod-nanny/paused')]).toEqual(['', undefined]);
  const [, advised] = /nothing has stopped. Run: pod_nanny (.*)/.exec(stderr);
  expect((await anywhere(advised.split(' '), '--reason=incident \u001b42')).status).toBe(0);
  expect((await command('status')).stdout).toContain(
    'is paused by its annotation, for the reason "incident \\u001b42"',
  );
  expect((await command('resume', '--all')).status).toBe(0);
  expect(
    Object.keys((await addon.read()).metadata.annotations).filter((key) => key.includes('paused')),
  ).toEqual([]);
});

test('history shows a rollback behind a later resize, and undo previews and reaches any revision', async () => {
  const { start, command, anywhere, addon, kubelet, namespace, untilPodsHave } = await scene();
  kubelet.needsMemory = '50Mi';
  const nanny = start(SIZED_ADDON, '--memory=32Mi', '--rollout-timeout=5s');
  await nanny.untilLog(/^rolled back/);
  await nanny.untilLog(/has passed its trial/);
  await setNodes(cluster, 5);
  await untilPodsHave('150m');
  await nanny.stop();
  const name = `${namespace.name}/deployment/addon`;
  const { stdout } = await anywhere('history', name);
  expect(stdout).toMatch(
    /\n1 +\S+Z +formula +3 nodes .* failed, because main was OOM-killed.*\n2 .* rollback .*32Mi -> 64Mi.* complete\n3 .* 5 nodes .*130m -> 150m/,
  );

  const before = await addon.read();
  expect((await command('undo', 'deployment/addon', '--dry-run')).stdout).toMatch(
    /would undo .*150m -> 130m/,
  );
  expect((await command('undo', name, '--to-revision=1')).stderr).toContain('revision 1 failed');
  expect((await command('undo', name, '--to-revision=9')).status).toBe(1);
  expect((await addon.read()).metadata.generation).toBe(before.metadata.generation);
  for (const [revision, cpu] of [
    [2, '130m'],
    [3, '150m'],
  ]) {
    expect((await anywhere('undo', name, `--to-revision=${revision}`)).status).toBe(0);
    expect(await addon.resources()).toEqual(both({ cpu, memory: '64Mi' }));
  }
  expect(
    JSON.parse((await anywhere('history', name, '-o=json')).stdout)
      .revisions.map(({ revision, reason }) => [revision, reason])
      .slice(3),
  ).toEqual([
    [4, 'undo'],
    [5, 'undo'],
  ]);
});

test('check tells of a dry run of replicas once, and a person is not told to mend the role of the nanny', async () => {
  const { check, command } = await scene();
  const policy = `--policy=${scratchFile(policyFile([{ workload: 'deployment/addon', replicas: { nodesPerReplica: 1 } }]))}`;
  expect((await check(policy)).stdout.match(/dry run of the write passes/g)).toHaveLength(1);
  await grant(cluster, { kind: 'User', name: 'alice' }, [LIST_NODES]);
  const { stdout } = await command('status', SIZED_ADDON, '--as=alice');
  expect([stdout.includes("the nanny's"), stdout]).toEqual([
    false,
    expect.stringMatching(/forbids it to "alice".* bound to that user/),
  ]);
});

test('status and check call a rollout that stands still stalled, and status can fail for it', async () => {
  const { once, command, kubelet } = await scene();
  kubelet.startsPods = false;
  const flags = [...SIZED_ADDON, '--rollout-timeout=2s'];
  await once(flags);
  const status = await until('the stall', async () => {
    const result = await command('status', flags, '--fail');
    return /130m +130m +stalled/.test(result.stdout) && result;
  });
  expect(status.status).toBe(3);
  expect((await command('check', flags)).stdout).toMatch(/warn +its rollout stands still/);
});

test('status finds the nanny of a target in another namespace', async () => {
  const [set, home] = [await scene(), await scene()];
  await installNanny(home, [{ ...AS_BORN, namespace: set.namespace.name }]);
  expect(await set.anywhere('status', `${set.namespace.name}/deployment/addon`)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`Nanny: ${home.namespace.name}/deployment/pod-nanny`),
  });
});

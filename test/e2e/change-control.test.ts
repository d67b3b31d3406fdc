import { expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { playKubelet } from '../support/kubelet.ts';
import { runNanny } from '../support/nanny.ts';
import { both } from '../support/objects.ts';
import { WATCHFUL_RULES } from '../support/pod-scene.ts';
import { CPA_RULES } from '../support/replicas.ts';
import { setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { mountedVolume } from '../support/scratch.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });

/** Running Deployments that have 50m, and a policy that gives each the CPU of its place in `cpus`. */
async function fleetScene(cpus, rest, more = {}) {
  const scene = await setScene(cluster, { rules: [...WATCHFUL_RULES, ...CPA_RULES], workload: null });
  const kubelet = untilTestEnds(playKubelet(cluster, scene.namespace));
  const addons = [];
  for (const index of cpus.keys())
    addons.push(
      await scene.namespace.createWorkload({ name: `addon-${index}`, resources: both({ cpu: '50m' }) }),
    );
  for (const addon of addons) await until('its pod', async () => (await addon.read()).status.readyReplicas);
  const targets = cpus.map((base, index) => ({
    workload: `deployment/addon-${index}`,
    containers: { main: { cpu: { base } } },
    ...more,
  }));
  const volume = mountedVolume({ policy: policyFile(targets, rest) });
  return {
    ...scene,
    kubelet,
    addons,
    policy: `--policy=${volume.path}/policy`,
    edit: (other) => volume.update({ policy: policyFile(targets, other) }),
    resized: async () =>
      (await Promise.all(addons.map((addon) => addon.cpu()))).flatMap((cpu, index) =>
        cpu === '50m' ? [] : index,
      ),
  };
}

test('a resize waits for its window in good health, replicas do not, and status says until when', async () => {
  const hour = (new Date().getUTCHours() + 12) % 24;
  const defaults = (schedule) => ({
    defaults: { maintenanceWindows: [{ schedule, duration: '1h', timeZone: 'Atlantic/Reykjavik' }] },
  });
  const { start, check, policy, addons, edit, namespace } = await fleetScene(
    ['80m'],
    defaults(`0 ${hour} * * *`),
    { replicas: { nodesPerReplica: 2 } },
  );
  const nanny = start(policy);
  await nanny.untilLog(/waits for its next maintenance window/);
  await until('the replicas', async () => (await addons[0].read()).spec.replicas === 2);
  await until('readiness', async () => (await nanny.get('/readyz')).status === 200);
  expect(await addons[0].cpu()).toBe('50m');
  const opening = `\\S+T0?${hour}:00:00Z`;
  const status = await runNanny([
    'status',
    policy,
    `--kubeconfig=${cluster.kubeconfig()}`,
    `-n=${namespace.name}`,
  ]);
  expect(status.stdout).toMatch(new RegExp(`held \\(maintenance-window, until ${opening}`));
  expect((await check(policy)).stdout).toMatch(
    new RegExp(`waits for the maintenance window at ${opening}[\\s\\S]*would work`),
  );

  edit(defaults('0 0 31 2 *'));
  await nanny.untilLog(/defaults.maintenanceWindows\[0\].schedule: .* never comes/);
  edit(defaults('* * * * *'));
  await addons[0].untilCpu('80m');
});

test('of twenty targets one rolls out at a time, growth first, through a restart', async () => {
  const cpus = range(0, 20).map((index) => (index < 17 ? '40m' : '60m'));
  const { start, policy, kubelet, resized } = await fleetScene(cpus, { maxConcurrentRollouts: 1 });
  kubelet.startsPods = false;
  const first = start(policy);
  await first.untilLog(/^resized/);
  await first.polls(100);
  await first.stop();
  const second = start(policy);
  await second.polls(100);
  expect(await resized()).toEqual([expect.toSatisfy((index) => index >= 17)]);

  kubelet.startsPods = true;
  await until('every turn', async () => (await resized()).length === 20, 120_000, 500);
  expect(
    second
      .logs(/^resized/)
      .map(({ changes }) => changes[0].to)
      .slice(0, 3),
  ).toEqual(['60m', '60m', '40m']);
}, 240_000);

test('a rollout that never ends gives up its place at its deadline', async () => {
  const { start, policy, kubelet, resized } = await fleetScene(['60m', '60m'], {
    maxConcurrentRollouts: 1,
    defaults: { rolloutTimeout: '3s' },
  });
  kubelet.startsPods = false;
  const nanny = start(policy);
  await until('both', async () => (await resized()).length === 2 && nanny.logs(/^resized/).length === 2);
  const [first, second] = nanny.logs(/^resized/).map(({ time }) => new Date(time).getTime());
  expect(second - first).toBeGreaterThan(2500);
});

test('--once begins as many rollouts as the budget has places', async () => {
  const { once, policy, kubelet, resized } = await fleetScene(['40m', '40m', '40m'], {
    maxConcurrentRollouts: 2,
  });
  kubelet.startsPods = false;
  expect([(await once(policy)).status, (await resized()).length]).toEqual([0, 2]);
});

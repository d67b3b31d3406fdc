// What a thousand targets cost.
import { execFileSync } from 'node:child_process';
import { EXECUTABLE } from '../test/support/nanny.ts';
import { createNamespace, rule } from '../test/support/objects.ts';
import { inParallel, range, until } from '../test/support/wait.ts';
import { withPolicy } from './cost.ts';
import { realisticPodSpec, runningStatus } from './realistic.ts';
import { observe, RULES, sizeFor } from './subject.ts';

export const FLEET = 1000;
const NAMESPACES = 20;
const PERIOD_MS = 5000;
const SIZES = { cpu: { base: '100m', perNode: '1m' }, memory: { base: '100Mi', perNode: '1Mi' } };

/** Deployments that have the right size already, each with its ReplicaSet and one running pod. Returns their targets. */
export async function createFleet(cluster, nodes) {
  const namespaces = [];
  for (const _ of range(0, NAMESPACES)) namespaces.push(await createNamespace(cluster));
  const spec = realisticPodSpec(sizeFor(nodes));
  const ownedBy = ({ kind, metadata: { name, uid } }) => [
    { apiVersion: 'apps/v1', kind, name, uid, controller: true },
  ];
  const targets = [];
  await inParallel(range(0, FLEET), async (index) => {
    const [namespace, name] = [namespaces[index % NAMESPACES], `addon-${index}`];
    const labels = { app: name };
    const deployment = await (await namespace.createWorkload({ name, pod: spec })).read();
    const replicaSet = await cluster.call('POST', `/apis/apps/v1/namespaces/${namespace.name}/replicasets`, {
      metadata: { name: `${name}-1`, labels, ownerReferences: ownedBy(deployment) },
      spec: { selector: deployment.spec.selector, template: deployment.spec.template },
    });
    await namespace.createPod(`${name}-1-a`, {
      labels,
      ownerReferences: ownedBy(replicaSet),
      spec,
      status: runningStatus(spec),
    });
    targets.push({ workload: `deployment/${name}`, namespace: namespace.name, containers: { main: SIZES } });
  });
  return targets;
}

/** The cost at rest, then of ten scrapes at once, and then of one reset of every connection. */
export function fleetCost(cluster, program, targets, { resizeMode, mayWatch }) {
  const options = {
    flags: withPolicy(targets.map((target) => ({ ...target, resizeMode }))),
    rules: mayWatch ? [...RULES, rule('deployments', 'list watch', 'apps')] : RULES,
    periodMs: PERIOD_MS,
  };
  return observe(cluster, program, options, async (run) => {
    const { proxy, goodPolls } = run;
    const { cpuMs, kB, MiB } = await run.steadyCost(30, FLEET);
    const connections = proxy.open();
    const scrapeMiB = await run.peakDuring(() => Promise.all(range(0, 10).map(run.scrape)));
    const [dials, polls] = [proxy.dials, await goodPolls()];
    proxy.reset();
    await until('three more polls', async () => (await goodPolls()) >= polls + 3 * FLEET, 300_000, PERIOD_MS);
    return { cpuMs, kB, MiB, connections, scrapeMiB, dials: proxy.dials - dials, peakMiB: run.peakMiB() };
  });
}

/** The seconds that `plan` takes for so many targets, no two alike: the least of three runs. */
export function planSeconds(count, settings) {
  const targets = range(0, count).map((index) => ({
    workload: `deployment/addon-${index}`,
    containers: { main: { ...SIZES, cpu: { ...SIZES.cpu, base: `${100 + index}m` } } },
    ...settings,
  }));
  const args = ['plan', ...withPolicy(targets)];
  const runs = range(0, 3).map(() => {
    const startedAt = performance.now();
    execFileSync(EXECUTABLE, args, { stdio: 'ignore' });
    return (performance.now() - startedAt) / 1000;
  });
  return Math.min(...runs);
}

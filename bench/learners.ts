// What learning costs, for many targets or for many pods.
import { setTimeout as sleep } from 'node:timers/promises';
import { rule } from '../test/support/objects.ts';
import { publishUsage, serveMetricsApi } from '../test/support/pod-metrics.ts';
import { withPolicy } from './cost.ts';
import { observe, RULES } from './subject.ts';

const MINUTES = 2;
const LEARNING_RULES = [
  ...RULES,
  rule('deployments', 'list watch', 'apps'),
  rule('pods', 'list', 'metrics.k8s.io'),
  rule('horizontalpodautoscalers', 'list', 'autoscaling'),
];

export async function publishFleetUsage(cluster, targets) {
  await serveMetricsApi(cluster);
  for (const name of new Set(targets.map(({ namespace }) => namespace))) {
    const pods = async () => (await cluster.call('GET', `/api/v1/namespaces/${name}/pods`)).items;
    await publishUsage(cluster, { name, pods }, { memory: '50Mi' });
  }
}

export const asLearners = (targets) =>
  withPolicy(
    targets.map(({ containers: { main }, ...target }) => ({
      ...target,
      containers: { main: { ...main, memory: { ...main.memory, max: '4Gi', learn: 'both' } } },
    })),
  );

/** The requests a minute once the first minute is over, and the peak of memory from the start. */
export const learnersCost = (cluster, program, flags, rules = []) =>
  observe(
    cluster,
    program,
    { flags, rules: [...LEARNING_RULES, ...rules], periodMs: 10_000 },
    async (run) => {
      await sleep(60_000);
      const from = Date.now();
      await sleep(MINUTES * 60_000);
      const requests = run.account.requests().filter(({ at }) => at > from).length / MINUTES;
      return { requests, peakMiB: run.peakMiB() };
    },
  );

// What learning costs, for many targets or for many pods.
import { setTimeout as sleep } from 'node:timers/promises';
import { learnFrom } from '../src/learning/history.ts';
import { FLAT } from '../src/learning/line.ts';
import { NO_HISTORY } from '../src/planner/history/history.ts';
import { formatAnnotation } from '../src/reconcile/annotation/annotation.ts';
import { createNamespace, rule } from '../test/support/objects.ts';
import { publishUsage, serveMetricsApi } from '../test/support/pod-metrics.ts';
import { SIZING_RULE, serveSizings, sizingsPath } from '../test/support/sizings.ts';
import { inParallel, range } from '../test/support/wait.ts';
import { withPolicy } from './cost.ts';
import { realisticPodSpec } from './realistic.ts';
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
    await publishUsage(cluster, { name, pods }, { memory: '50Mi' }, ['main', 'sidecar']);
  }
}

export const asLearners = (targets) =>
  withPolicy(
    targets.map(({ containers: { main }, ...target }) => ({
      ...target,
      containers: { main: { ...main, memory: { ...main.memory, max: '4Gi', learn: 'both' } } },
    })),
  );

/** What a nanny has stored after two weeks in a cluster that grows by day. */
function historyOfAFortnight() {
  const now = Date.now();
  const moments = range(0, 14 * 96).map((row) => {
    const count = 25 + Math.round((25 * (row % 96)) / 96);
    return {
      at: now - 900_000 * (14 * 96 - row),
      count,
      amount: 20 + count / 2 + 5 * Math.random(),
      isStart: false,
    };
  });
  const evidenceOf = (resource) =>
    learnFrom(moments, {
      resource,
      now,
      count: 50,
      assumedShape: FLAT,
      limit: 0,
      formulaLimit: 0,
      limitRule: { kind: 'learn' },
    }).evidence;
  const learnt = ['main', 'sidecar'].flatMap((name) =>
    ['cpu', 'memory'].map((resource) => [`${name} ${resource}`, evidenceOf(resource)]),
  );
  return formatAnnotation({ ...NO_HISTORY, savedAt: now, learnt: new Map(learnt) });
}

/**
 * Labels the targets' namespaces, gives each target a fortnight's history, and makes four times as many workloads
 * elsewhere. Returns the flags and the rights.
 */
export async function asSelected(cluster, targets) {
  await serveSizings(cluster);
  for (const name of new Set(targets.map(({ namespace }) => namespace)))
    await cluster.call('PATCH', `/api/v1/namespaces/${name}`, {
      metadata: { labels: { 'pod-nanny': 'on' } },
    });
  const status = { history: historyOfAFortnight() };
  await inParallel(targets, ({ workload, namespace: name }) =>
    cluster.call('POST', sizingsPath({ name }), {
      apiVersion: 'pod-nanny.io/v1',
      kind: 'Sizing',
      metadata: { name: workload.replace('/', '-') },
      status,
    }),
  );
  const others = await createNamespace(cluster);
  await inParallel(range(0, 4 * targets.length), (index) =>
    others.createWorkload({ name: `other-${index}`, pod: realisticPodSpec({}) }),
  );
  const containers = {
    '*': {
      memory: { learn: 'both', max: '8Gi', limit: 'learn' },
      cpu: { learn: 'both', max: '4', limit: 'keep' },
    },
  };
  return [
    withPolicy([{ select: { namespaceLabels: 'pod-nanny=on' }, observe: true, containers }]),
    [rule('namespaces', 'list watch'), rule('statefulsets daemonsets', 'list watch', 'apps'), SIZING_RULE],
  ];
}

/** The requests a minute once the first two minutes are over, and the peak of memory from the start. */
export const learnersCost = (cluster, program, flags, rules = []) =>
  observe(
    cluster,
    program,
    { flags, rules: [...LEARNING_RULES, ...rules], periodMs: 10_000 },
    async (run) => {
      await sleep(120_000);
      const from = Date.now();
      await sleep(MINUTES * 60_000);
      const requests = run.account.requests().filter(({ at }) => at > from).length / MINUTES;
      return { requests, peakMiB: run.peakMiB() };
    },
  );

// An addon's history from Prometheus, by the series of cAdvisor and kube-state-metrics.
import * as v from 'valibot';
import { ConfigError } from '../../config/problems.ts';
import type { Unit } from '../../sizing/policy.ts';
import { isCustom, type WorkloadRef } from '../../sizing/resources.ts';
import { formatTime } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { Prometheus } from './prometheus-client.ts';
import { historyOf, MAX_ROWS, type Reading, type UsageHistory } from './rows.ts';

export interface Question {
  workload: WorkloadRef;
  container: string;
  units: readonly Unit[];
  from: number;
  to: number;
}

/** Prometheus gives no more than 11,000 points at a time. */
const POINTS_A_REQUEST = 10_000;

const COUNTS: Record<Unit, string> = {
  nodes: 'count(max by (node) (kube_node_info))',
  cores: 'sum(max by (node) (kube_node_status_capacity{resource="cpu"}))',
  pods: 'count(max by (namespace, pod) (kube_pod_info))',
  containers: 'count(max by (namespace, pod, container) (kube_pod_container_info))',
};

const MATRIX = v.object({
  data: v.object({ result: v.array(v.object({ values: v.array(v.tuple([v.number(), v.string()])) })) }),
  warnings: v.optional(v.array(v.string()), []),
});

export async function readPrometheus(
  prometheus: Prometheus,
  { workload, container, units, from, to }: Question,
  warn: (warning: string) => void,
): Promise<UsageHistory> {
  if ((to - from) / MINUTE_MS > MAX_ROWS)
    throw new ConfigError(`--since: is past the limit of ${MAX_ROWS} minutes; ask for less`);
  // An operator mostly puts a word of its own before the name.
  const pods = `${isCustom(workload) ? '(.*-)?' : ''}${workload.name.replaceAll('.', '\\.')}-.*`;
  const labels = `{namespace=${JSON.stringify(workload.namespace)},pod=~${JSON.stringify(pods)},container=${JSON.stringify(container)}}`;
  // The highest, and never the sum, since a pod and its successor overlap.
  const queries = [
    ['memory', `max(max_over_time(container_memory_working_set_bytes${labels}[1m]))`],
    ['cpu', `max(rate(container_cpu_usage_seconds_total${labels}[5m]))`],
    ...units.map((unit) => [unit, COUNTS[unit]] as const),
  ] as const;

  const readings = new Map<number, Reading>();
  for (const [name, query] of queries) {
    let found = false;
    for (let start = from - (from % MINUTE_MS); start <= to; start += POINTS_A_REQUEST * MINUTE_MS) {
      const end = Math.min(to, start + (POINTS_A_REQUEST - 1) * MINUTE_MS);
      const answer = await prometheus.queryRange({
        query,
        start: formatTime(start),
        end: formatTime(end),
        step: '60',
      });
      const { success, output } = v.safeParse(MATRIX, answer);
      if (!success) throw new ConfigError('does not answer as Prometheus does; check its address');
      for (const warning of output.warnings) warn(`${prometheus.name}: ${warning}`);
      for (const [seconds, text] of output.data.result.flatMap(({ values }) => values)) {
        const at = Math.round(seconds * 1000);
        if (!(Number(text) >= 0 && Number.isFinite(Number(text)))) continue;
        readings.set(at, { ...readings.get(at), at, [name]: Number(text) });
        found = true;
      }
    }
    const remedy =
      name === 'memory'
        ? 'check --namespace, --target, --container and --since'
        : 'it takes kube-state-metrics';
    if (!found && name !== 'cpu')
      throw new ConfigError(
        `has nothing from ${formatTime(from)} to ${formatTime(to)} for ${query}; ${remedy}`,
      );
  }
  return historyOf(prometheus.name, [...readings.values()]);
}

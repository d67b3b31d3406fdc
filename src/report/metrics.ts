import Counter from 'prom-client/lib/counter.js';
import Gauge from 'prom-client/lib/gauge.js';
import Histogram from 'prom-client/lib/histogram.js';
import Registry from 'prom-client/lib/registry.js';
import { CONDITION_TYPES, HOLD_REASONS } from '../planner/status.ts';
import { DISCARD_CAUSES } from '../transport/failure.ts';

export const OUTCOMES = [
  'resources_within_limits',
  'updated_resources',
  'scale_up_down_delay',
  'error_getting_count',
  'error_getting_resources',
  'error_updating_deployment',
] as const;
export const DIRECTIONS = ['up', 'down'] as const;
export const IN_PLACE_RESULTS = ['requested', 'applied', 'fallen-back'] as const;

export type Metrics = ReturnType<typeof createMetrics>;

/** docs/metrics.md is generated from these definitions. */
export function createMetrics(version: string) {
  const registry = new Registry();
  const registers = [registry];
  const gauge = <Label extends string>(name: string, help: string, ...labelNames: Label[]) =>
    new Gauge({ name: `pod_nanny_${name}`, help, labelNames, registers });
  const counter = <Label extends string>(name: string, help: string, ...labelNames: Label[]) =>
    new Counter({ name: `pod_nanny_${name}_total`, help, labelNames, registers });
  const slot = ['target', 'container', 'field', 'resource'] as const;

  const metrics = {
    registry,
    outcomes: new Counter({
      name: 'addon_resizer_execution_outcome',
      help: `One count for each poll of each target, as addon-resizer has it. Outcomes: ${OUTCOMES.join(', ')}`,
      labelNames: ['outcome'],
      registers,
    }),
    lastSuccess: gauge(
      'last_success_timestamp_seconds',
      'When a poll of the target last succeeded; 0 until one has',
      'target',
    ),
    pollPeriod: gauge('poll_period_seconds', 'The time between polls'),
    clusterSize: gauge(
      'cluster_size',
      'The last good count of each unit that a policy uses; 0 until there is one. Where targets filter the nodes differently, that of the first',
      'unit',
    ),
    wanted: gauge('wanted_resources', 'The size that the policy wants, in cores or bytes', ...slot),
    actual: gauge(
      'actual_resources',
      'The size in the template, in cores or bytes; in place, that of one pod, a lagging one if any',
      ...slot,
    ),
    wantedReplicas: gauge('wanted_replicas', 'The count of replicas that the policy wants', 'target'),
    actualReplicas: gauge('actual_replicas', "The count of replicas in the workload's spec", 'target'),
    capped: gauge(
      'capped',
      '1 while a maximum, a kept limit or a LimitRange keeps a value from its formula',
      'target',
    ),
    fighting: gauge(
      'fighting',
      '1 while the nanny holds off because another writer undoes its resizes',
      'target',
    ),
    condition: gauge(
      'condition',
      `1 while a condition is true of the target. Conditions: ${CONDITION_TYPES.join(', ')}`,
      'target',
      'condition',
    ),
    rollbacks: counter('rollbacks', 'Writes of a template or a pod that took a failed size back', 'target'),
    resizes: counter(
      'resizes',
      'Writes of a template, a pod or a count of replicas. One that moves values both ways counts as up and as down',
      'target',
      'direction',
    ),
    holds: counter(
      'holds',
      `Polls that held a resize back. Reasons: ${HOLD_REASONS.join(', ')}`,
      'target',
      'reason',
    ),
    inPlace: counter(
      'in_place_resizes',
      `Steps of in-place resizes. Results: ${IN_PLACE_RESULTS.join(', ')}`,
      'target',
      'result',
    ),
    requestDuration: new Histogram({
      name: 'pod_nanny_request_duration_seconds',
      help: 'API requests other than watches, with their dials and retries',
      labelNames: ['method'],
      buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10, 30],
      registers,
    }),
    opened: counter('connections_opened', 'Connections made to the API server'),
    discarded: counter(
      'connections_discarded',
      `Connections and dials given up. Causes: ${DISCARD_CAUSES.join(', ')}`,
      'cause',
    ),
    droppedLines: counter('log_lines_dropped', 'Log lines that standard output would not take'),
    configValid: gauge('config_valid', '1 if the configuration as it now stands is in force'),
    leader: gauge('leader', '1 if this nanny may act: it holds the Lease, or needs none'),
  };

  gauge('build_info', 'Always 1', 'version', 'node_version').set(
    { version, node_version: process.versions.node },
    1,
  );
  for (const outcome of OUTCOMES) metrics.outcomes.inc({ outcome }, 0);
  for (const cause of DISCARD_CAUSES) metrics.discarded.inc({ cause }, 0);
  for (const method of ['GET', 'PATCH', 'POST', 'PUT']) metrics.requestDuration.zero({ method });
  return metrics;
}

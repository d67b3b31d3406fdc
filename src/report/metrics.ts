import type { Verdict } from '../planner/model/status.ts';
import { DISCARD_CAUSES } from '../transport/failure.ts';
import { type Family, formatSample, histogramFamily, scalarFamily } from './exposition.ts';
import { namespaceFamilies } from './namespace-metrics.ts';
import { type TargetFigures, targetFamilies } from './target-metrics.ts';

/** addon-resizer's name for each way that a poll can end. */
const OUTCOMES = {
  kept: 'resources_within_limits',
  resized: 'updated_resources',
  held: 'scale_up_down_delay',
  count: 'error_getting_count',
  read: 'error_getting_resources',
  write: 'error_updating_deployment',
};

export const outcomeOf = (verdict: Verdict): string =>
  OUTCOMES[verdict.kind === 'failed' ? verdict.stage : verdict.kind];

export type Metrics = ReturnType<typeof createMetrics>;

/** docs/metrics.md is generated from these definitions. */
export function createMetrics(version: string) {
  const head = (type: Family['type'], suffix: string, help: string, ...labelNames: string[]) => ({
    name: `pod_nanny_${suffix}`,
    type,
    help,
    labelNames,
  });
  const outcomes = Object.values(OUTCOMES);
  const ofProcess = {
    outcomes: scalarFamily(
      {
        name: 'addon_resizer_execution_outcome',
        type: 'counter',
        help: `One count for each poll of each target, as addon-resizer has it. Outcomes: ${outcomes.join(', ')}`,
        labelNames: ['outcome'],
      },
      outcomes,
    ),
    pollPeriod: scalarFamily(head('gauge', 'poll_period_seconds', 'The time between polls')),
    clusterSize: scalarFamily(
      head(
        'gauge',
        'cluster_size',
        'The last good count of each unit that a policy uses; 0 until there is one. Where targets filter the nodes differently, that of the first',
        'unit',
      ),
    ),
    requestDuration: histogramFamily(
      head(
        'histogram',
        'request_duration_seconds',
        'API requests other than watches, with their dials and retries',
        'method',
      ),
      ['GET', 'PATCH', 'POST', 'PUT'],
      [0.005, 0.025, 0.1, 0.5, 2.5, 10, 30],
    ),
    opened: scalarFamily(head('counter', 'connections_opened_total', 'Connections made to the API server')),
    discarded: scalarFamily(
      head(
        'counter',
        'connections_discarded_total',
        `Connections and dials given up. Causes: ${DISCARD_CAUSES.join(', ')}`,
        'cause',
      ),
      DISCARD_CAUSES,
    ),
    droppedLines: scalarFamily(
      head('counter', 'log_lines_dropped_total', 'Log lines that standard output would not take'),
    ),
    configValid: scalarFamily(
      head('gauge', 'config_valid', '1 if the configuration as it now stands is in force'),
    ),
    passedOver: scalarFamily(
      head(
        'gauge',
        'passed_over_workloads',
        'Workloads that a selector matches and the nanny leaves alone. Reasons: operator, scaler, no-container, limit',
        'reason',
      ),
    ),
    leader: scalarFamily(
      head('gauge', 'leader', '1 if this nanny may act: it holds the Lease, or needs none'),
    ),
  };
  const build = head('gauge', 'build_info', 'Always 1', 'version', 'node_version');
  const buildInfo = {
    ...build,
    lines: () => [formatSample(build.name, build.labelNames, [[version, process.versions.node], 1])],
  };
  const targets = new Set<TargetFigures>();
  const families: Family[] = [
    ...Object.values(ofProcess),
    buildInfo,
    ...namespaceFamilies(targets),
    ...targetFamilies(targets),
  ];
  return { ...ofProcess, targets, families };
}

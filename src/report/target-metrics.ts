import {
  CONDITION_TYPES,
  type Condition,
  type Happening,
  HOLD_REASONS,
  type TargetStatus,
} from '../planner/status.ts';
import { slotsOf, type Target, targetId } from '../sizing/policy.ts';
import { asNumber } from '../sizing/quantity.ts';
import { isReplicas, type Slot, shrinks } from '../sizing/resources.ts';
import { DIRECTIONS, IN_PLACE_RESULTS, type Metrics } from './metrics.ts';

interface Series {
  metric: { inc(labels: object, value: number): void; remove(labels: object): void };
  labels: Record<string, string>;
}

const slotLabels = (target: string, { container, field, resource }: Slot): Record<string, string> =>
  isReplicas({ container }) ? { target } : { target, container, field, resource };

const gaugesOf = (metrics: Metrics, slot: Slot) =>
  isReplicas(slot)
    ? ([metrics.wantedReplicas, metrics.actualReplicas] as const)
    : ([metrics.wanted, metrics.actual] as const);

/** Starts the series of `next` at zero, and removes those that only `previous` had. */
export function moveSeries(metrics: Metrics, previous: Target | undefined, next: Target | undefined): void {
  const wanted = next ? seriesOf(metrics, next) : [];
  const same = (a: Series, b: Series) =>
    a.metric === b.metric && JSON.stringify(a.labels) === JSON.stringify(b.labels);
  for (const series of previous ? seriesOf(metrics, previous) : []) {
    if (!wanted.some((other) => same(series, other))) series.metric.remove(series.labels);
  }
  for (const { metric, labels } of wanted) metric.inc(labels, 0);
}

function seriesOf(metrics: Metrics, managed: Target): Series[] {
  const target = targetId(managed);
  const results = managed.resizeMode === 'recreate' ? [] : IN_PLACE_RESULTS;
  return [
    ...[metrics.lastSuccess, metrics.capped, metrics.fighting, metrics.rollbacks].map((metric) => ({
      metric,
      labels: { target },
    })),
    ...CONDITION_TYPES.map((condition) => ({ metric: metrics.condition, labels: { target, condition } })),
    ...DIRECTIONS.map((direction) => ({ metric: metrics.resizes, labels: { target, direction } })),
    ...HOLD_REASONS.map((reason) => ({ metric: metrics.holds, labels: { target, reason } })),
    ...results.map((result) => ({ metric: metrics.inPlace, labels: { target, result } })),
    ...slotsOf(managed).flatMap((slot) =>
      gaugesOf(metrics, slot).map((metric) => ({ metric, labels: slotLabels(target, slot) })),
    ),
  ];
}

const OUTCOME_LABELS = {
  kept: 'resources_within_limits',
  resized: 'updated_resources',
  held: 'scale_up_down_delay',
  count: 'error_getting_count',
  read: 'error_getting_resources',
  write: 'error_updating_deployment',
} as const;

export function measure(
  metrics: Metrics,
  target: string,
  { values, verdict, conditions, happenings }: TargetStatus,
): void {
  metrics.outcomes.inc({ outcome: OUTCOME_LABELS[verdict.kind === 'failed' ? verdict.stage : verdict.kind] });
  for (const value of values) {
    const [wanted, actual] = gaugesOf(metrics, value);
    wanted.set(slotLabels(target, value), asNumber(value.wanted ?? 0n));
    actual.set(slotLabels(target, value), asNumber(value.actual ?? 0n));
  }
  if (values.length > 0 || verdict.kind !== 'failed') {
    metrics.capped.set({ target }, Number(values.some((value) => value.cappedBy)));
    setConditions(metrics, target, conditions);
  }
  for (const happening of happenings) countHappening(metrics, target, happening);
  if (verdict.kind === 'failed') return;

  metrics.lastSuccess.set({ target }, Date.now() / 1000);
  metrics.fighting.set({ target }, Number(verdict.kind === 'held' && verdict.reason === 'fight'));
  if (verdict.kind === 'held') metrics.holds.inc({ target, reason: verdict.reason });
}

function countHappening(metrics: Metrics, target: string, happening: Happening): void {
  if (happening.kind === 'pods-applied')
    metrics.inPlace.inc({ target, result: 'applied' }, happening.pods.length);
  if (happening.kind !== 'write-workload' && happening.kind !== 'resize-pod') return;

  if (happening.rollback) metrics.rollbacks.inc({ target });
  if (!happening.changes.every(shrinks)) metrics.resizes.inc({ target, direction: 'up' });
  if (happening.changes.some(shrinks)) metrics.resizes.inc({ target, direction: 'down' });
  if (happening.kind === 'resize-pod') metrics.inPlace.inc({ target, result: 'requested' });
  else if (happening.fallback) metrics.inPlace.inc({ target, result: 'fallen-back' });
}

/** A standby knows nothing of these, and must not keep an alert firing. */
export function clearAlerts(metrics: Metrics, target: string): void {
  for (const gauge of [metrics.fighting, metrics.capped]) gauge.set({ target }, 0);
  setConditions(metrics, target, []);
}

function setConditions(metrics: Metrics, target: string, conditions: readonly Condition[]): void {
  for (const condition of CONDITION_TYPES)
    metrics.condition.set({ target, condition }, Number(conditions.some(({ type }) => type === condition)));
}

import { type Estimate, estimate } from '../sizing/estimate.ts';
import { type Counts, meetsEmptyPool, scalesReplicas, type Target } from '../sizing/policy.ts';
import { slotKey } from '../sizing/resources.ts';
import { slideWindow } from '../sizing/window.ts';
import type { Failure } from '../util/backoff.ts';
import type { Action } from './actions.ts';
import { planAftercare } from './aftercare.ts';
import { conditionsOf, isPaused } from './conditions.ts';
import { planInPlace } from './in-place.ts';
import { planSaving, recall } from './memory.ts';
import type { Observation } from './observation.ts';
import { planReplicas } from './replicas.ts';
import { withUnheardAdmission } from './revert.ts';
import { isRecent, standingResize, steadyMs } from './rollout.ts';
import { afterFailedRead, type TargetState, withTransient } from './state.ts';
import type { TargetStatus } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { planTemplate } from './template.ts';

export interface Plan {
  actions: readonly Action[];
  state: TargetState;
  status: TargetStatus;
}

/** Decides what to do about one target. It is pure: the same arguments always give the same plan. */
export function plan(target: Target, observation: Observation, previous: TargetState): Plan | Need {
  const { counts, workload, now } = observation;
  const estimates = estimate(target, counts, workload.resources);
  const { state: recalled, replicaWrote } = recall(target, observation, previous);
  const window = slideWindow(
    recalled.transient.window,
    meetsEmptyPool(target, counts) ? [] : estimates,
    now.uptime,
    target.scaleDownWindowMs,
  );
  const paused = isPaused(target, observation);
  const pausedSince = paused ? (recalled.transient.pausedSince ?? now.uptime) : undefined;
  const dryRun = observation.mode === 'dry-run' || target.dryRun;
  const readOnly = paused ? 'paused' : dryRun ? 'dry-run' : undefined;
  const state = withTransient(recalled, { window, pausedSince });
  const recollected: Situation = { ...observation, target, state, replicaWrote, readOnly };
  const situation = { ...recollected, state: withUnheardAdmission(recollected) };

  const step = planStep(situation);
  if ('needs' in step) return step;
  const after = { ...situation, state: step.state ?? situation.state };
  const { actions = [] } = step;
  return {
    actions: actions.some((action) => 'stored' in action) ? actions : [...planSaving(after), ...actions],
    state: after.state,
    status: statusOf(after, estimates, step),
  };
}

const EMPTY_POOL: Step = { verdict: { kind: 'held', reason: 'empty-pool', changes: [] } };

/** The last resize is seen to before the next one is thought of. */
function planStep(given: Situation): Step | Need {
  const empty = meetsEmptyPool(given.target, given.counts) && EMPTY_POOL;
  if (scalesReplicas(given.target)) return empty || planReplicas(given);
  const aftercare = planAftercare(given);
  if ('needs' in aftercare || 'verdict' in aftercare) return aftercare;
  const situation = { ...given, state: aftercare.state };
  const step = empty || (given.target.resizeMode === 'recreate' ? planTemplate : planInPlace)(situation);
  if ('needs' in step) return step;
  return {
    ...step,
    state: step.state ?? aftercare.state,
    happenings: [...aftercare.happenings, ...(step.happenings ?? [])],
  };
}

function statusOf(situation: Situation, estimates: readonly Estimate[], step: Step): TargetStatus {
  const { target, counts, workload, limits, nodes, pods, readOnly } = situation;
  const { verdict, shown, caps, actions = [], conditions = [], happenings = [] } = step;
  const actual = shown ? (shown.shape.enacted ?? shown.shape.resources) : workload.resources;
  const last = standingResize(situation);
  const landing =
    actions.some(
      (action) =>
        action.kind === 'resize-pod' ||
        (action.kind === 'write-workload' && action.stored.resizes[0]?.before !== undefined),
    ) ||
    (last !== undefined && (last.trial || last.undoes) !== undefined && isRecent(situation, last.at)) ||
    (shown !== undefined &&
      pods?.pods.some(({ writer }) => writer?.isNanny && isRecent(situation, writer.at)));
  return {
    counts,
    uid: workload.uid,
    values: estimates.map(({ range: _, ...value }) => ({
      ...value,
      actual: actual.get(slotKey(value)),
      ...caps?.get(slotKey(value)),
    })),
    pod: shown?.name,
    // A person has taken over, so whatever stands in the way of a resize is no failure of the nanny's.
    verdict:
      readOnly === 'paused' && verdict.kind === 'failed'
        ? { kind: 'held', reason: 'paused', changes: [] }
        : verdict,
    conditions: [...conditions, ...conditionsOf(situation)],
    happenings: [...(limits?.denials ?? []), ...(nodes?.denials ?? []), ...happenings],
    recheckInMs: landing ? steadyMs(target) / 6 : undefined,
  };
}

/** Unknown is not zero: after a failed read there is nothing to do. */
export const planForFailedRead = (
  state: TargetState,
  stage: 'count' | 'read',
  failure: Failure,
  counts?: Counts,
): Plan => ({
  actions: [],
  state: afterFailedRead(state),
  status: { counts, values: [], verdict: { kind: 'failed', stage, failure }, conditions: [], happenings: [] },
});

/** An optional workload that is absent is as it should be. */
export const planForAbsence = (state: TargetState, counts: Counts): Plan => ({
  actions: [],
  state: afterFailedRead(state),
  status: {
    counts,
    values: [],
    verdict: { kind: 'kept' },
    conditions: [{ type: 'absent', message: 'it does not exist, and is optional', routine: true }],
    happenings: [],
  },
});

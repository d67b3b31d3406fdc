import { estimate } from '../sizing/estimate.ts';
import type { Counts, Target } from '../sizing/policy.ts';
import { slotKey } from '../sizing/resources.ts';
import { slideWindow } from '../sizing/window.ts';
import type { Failure } from '../util/backoff.ts';
import type { Action } from './actions.ts';
import { planInPlace } from './in-place.ts';
import { planSaving, recall } from './memory.ts';
import type { Observation } from './observation.ts';
import { afterFailedRead, type TargetState, withTransient } from './state.ts';
import type { TargetStatus } from './status.ts';
import type { Need } from './step.ts';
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
  const window = slideWindow(recalled.transient.window, estimates, now.uptime, target.scaleDownWindowMs);
  const situation = { ...observation, target, state: withTransient(recalled, { window }), replicaWrote };

  const step = target.resizeMode === 'recreate' ? planTemplate(situation) : planInPlace(situation);
  if ('needs' in step) return step;

  const { verdict, actions = [], state = situation.state, happenings = [], shown } = step;
  const actual = shown ? (shown.shape.enacted ?? shown.shape.resources) : workload.resources;
  const values = estimates.map(({ range: _, ...value }) => ({
    ...value,
    actual: actual.get(slotKey(value)),
  }));
  return {
    actions: actions.some((action) => 'stored' in action)
      ? actions
      : [...planSaving({ ...situation, state }), ...actions],
    state,
    status: { counts, uid: workload.uid, values, pod: shown?.name, verdict, happenings },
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
  status: { counts, values: [], verdict: { kind: 'failed', stage, failure }, happenings: [] },
});

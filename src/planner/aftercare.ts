// What follows a write of the template: watching the pods, ending the trial, undoing harm, and freeing a stuck pod.
import { slotsOf } from '../sizing/policy.ts';
import { applyChanges, describeChanges, differences, reversed } from '../sizing/resources.ts';
import { boundsAfter, boundsAfterPassing } from './bounds.ts';
import { learn } from './memory.ts';
import { findOomHarm, watchedLowerings } from './oom-watch.ts';
import { isHealthy } from './pod-signs.ts';
import { concerns, isRecent, showsTrouble, standingResize, steadyMs, templateAsAsked } from './rollout.ts';
import { pendingRefusal, type TargetState, withTransient } from './state.ts';
import { type Condition, failedWrite, type Happening } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { findStuckPod } from './stuck-pod.ts';
import { type Harm, hasHeldSteady, judgeTrial, timeTrial } from './trial.ts';
import { workloadWrite } from './workload-write.ts';

/** The most often that pods are listed, for each pod: 5,000 of them once a minute on trial, and otherwise every five. */
const LISTING_MS_A_POD = { onTrial: 12, otherwise: 60 };

/** Either the whole plan for this poll, or the state with which planning goes on. */
export type Aftercare = Need | Step | { state: TargetState; happenings: Happening[] };

export function planAftercare(given: Situation): Aftercare {
  if (!given.pods && podsAreDue(given)) return { needs: 'pods' };
  const last = given.target.resizeMode === 'in-place' ? undefined : standingResize(given);
  const clocks = last?.trial && timeTrial(given, last);
  const situation = { ...given, state: withTransient(noteOomLoop(given), { trial: clocks }) };

  const judgement = last && clocks && judgeTrial(situation, last, clocks);
  const oomHarm = given.target.resizeMode === 'in-place' ? undefined : findOomHarm(situation);
  const harm = oomHarm ?? (judgement?.kind === 'failed' ? judgement : undefined);
  if (harm && situation.target.rollback) return planRollback(situation, harm);

  // What only the pods show stands until they are read again.
  const stale = !situation.pods && (clocks !== undefined || showsTrouble(situation.workload.rollout));
  const findings: Condition[] = stale ? [...situation.state.transient.findings] : [];
  if (harm) findings.splice(0, findings.length, notUndone(harm));
  const stuck = last && findStuckPod(situation, last);
  if (stuck && 'type' in stuck) findings.push(stuck);

  const state = withTransient(situation.state, {
    findings,
    trial: last && clocks && { ...clocks, heldSteady: hasHeldSteady(situation, last, clocks) },
  });
  if (stuck && 'kind' in stuck) return { verdict: { kind: 'kept' }, actions: [stuck], state };
  if (!last?.trial || (judgement?.kind !== 'passed' && judgement?.kind !== 'void'))
    return { state, happenings: [] };

  const passed = judgement.kind === 'passed';
  const resizes = state.stored.resizes.map((resize) =>
    resize === last ? { ...last, trial: undefined } : resize,
  );
  const bounds = passed ? boundsAfterPassing(situation, last.trial) : state.stored.bounds;
  return {
    state: learn(state, { resizes, bounds }),
    happenings: [{ kind: 'trial-ended', passed, changes: last.trial }],
  };
}

/** A quiet poll reads no pods. */
function podsAreDue(situation: Situation): boolean {
  const { target, workload, state, now } = situation;
  if (target.resizeMode !== 'recreate') return true;
  const { rollout } = workload;
  const last = standingResize(situation);
  const onTrial = last?.trial !== undefined && (rollout.moves || rollout.updated > 0);
  const { podsRead, oomLoop } = state.transient;
  if (!onTrial && !oomLoop && !showsTrouble(rollout) && watchedLowerings(situation).length === 0)
    return false;

  if (!podsRead) return true;
  const recent = last !== undefined && isRecent(situation, last.at);
  const urgent = recent || podsRead.ready !== rollout.ready;
  const spacingMs = rollout.desired * (recent ? LISTING_MS_A_POD.onTrial : LISTING_MS_A_POD.otherwise);
  return now.uptime - podsRead.at >= Math.max(spacingMs, urgent ? 0 : steadyMs(target));
}

/** A loop lasts until no pod that was killed is unhealthy, since its container runs for a moment after each start. */
function noteOomLoop(situation: Situation): TargetState {
  const { state, pods } = situation;
  const { oomLoop } = state.transient;
  if (!pods) return state;
  const looping = pods.pods.find((pod) => pod.oomLoop && pod.phase !== 'terminating' && !pod.nodeLost);
  if (looping?.oomLoop)
    return withTransient(state, { oomLoop: { pod: looping.name, container: looping.oomLoop } });
  const recovering = pods.pods.some((pod) => pod.name === oomLoop?.pod && !isHealthy(pod, situation));
  return recovering ? state : withTransient(state, { oomLoop: undefined });
}

export const notUndone = ({ changes, why }: Harm): Condition => ({
  type: 'failed-size',
  message: `a size has failed (${describeChanges(changes)}) because ${why}. Rollbacks are off, so it stays`,
});

/** Writes the last good values back. No delay, guard or fight holds this up. */
function planRollback(situation: Situation, harm: Harm): Step {
  const { target, state, now, readOnly } = situation;
  const template = templateAsAsked(situation);
  const changes = differences(slotsOf(target), template, applyChanges(template, harm.changes.map(reversed)));
  if (readOnly) return { verdict: { kind: 'held', reason: readOnly, changes }, state };

  const bounds = boundsAfter(situation, harm);
  if (changes.length === 0) {
    const resizes = state.stored.resizes.map((resize) =>
      concerns(target, resize) ? { ...resize, trial: undefined } : resize,
    );
    return { verdict: { kind: 'kept' }, state: learn(state, { bounds, resizes }) };
  }
  const action = workloadWrite(situation, { changes, reason: harm.why, rollback: true }, { bounds });
  const refusal = pendingRefusal(state, action, now);
  if (refusal) return { verdict: failedWrite(refusal.failure), state };
  return { verdict: { kind: 'resized' }, actions: [action], state };
}

// What follows a write of the template: watching the pods, ending the trial, undoing harm, and freeing a stuck pod.
import { slotsOf } from '../sizing/policy.ts';
import { applyChanges, describeChanges, differences, reversed, slotKey } from '../sizing/resources.ts';
import type { EvictPod } from './actions.ts';
import { boundsAfter, boundsAfterPassing } from './bounds.ts';
import { learn } from './memory.ts';
import type { Rollout } from './observation.ts';
import { concerns, isRecent, isReplaced, standingResize, steadyMs, templateAsAsked } from './rollout.ts';
import { type PastResize, pendingRefusal, type TargetState, withTransient } from './state.ts';
import { type Condition, failedWrite, type Happening } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import {
  findOomHarm,
  type Harm,
  hasHeldSteady,
  isHealthy,
  judgeTrial,
  timeTrial,
  watchedLowerings,
} from './trial.ts';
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

const showsTrouble = ({ total, ready }: Rollout) => ready < total;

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

/** By the status alone: a rollback has not reached every pod, or a size has reached none since an earlier one took a pod down. */
function seemsStuck({ target, workload: { rollout }, now }: Situation, last: PastResize): boolean {
  if (last.undoes) return !isReplaced(rollout);
  const followsUnproven =
    last.trial !== undefined && last.fromLastGood !== undefined && last.before?.unready === 0;
  return (
    followsUnproven && rollout.moves && rollout.updated === 0 && now.wall - last.at >= target.rolloutTimeoutMs
  );
}

/** A StatefulSet never replaces a pod that is not ready, and `OnDelete` replaces none, even once the template is mended. */
function findStuckPod(situation: Situation, last: PastResize): EvictPod | Condition | undefined {
  const { target, workload, pods, state, now, readOnly } = situation;
  const { rollout } = workload;
  const { kind, namespace } = target.workload;
  if (!pods || !rollout.observed || !showsTrouble(rollout) || (kind !== 'StatefulSet' && rollout.moves))
    return undefined;

  const stuck = (what: string, name: string, why = ''): Condition => ({
    type: 'stuck-pod',
    message: `${what} still has a size that it cannot run at, and nothing will replace it${why}. Run: kubectl --namespace=${namespace} delete pod ${name}`,
  });
  const pod = pods.pods.find(
    (candidate) =>
      (candidate.phase === 'pending' || candidate.phase === 'running') &&
      !candidate.nodeLost &&
      (candidate.lacks.length > 0 || candidate.oomLoop || (last.undoes && !candidate.ready)) &&
      candidate.createdAt <= last.at + steadyMs(target) &&
      last.changes.some(
        (change) =>
          candidate.shape.resources.get(slotKey(change)) !== workload.resources.get(slotKey(change)) &&
          change.to !== undefined,
      ),
  );
  if (!pod)
    return !pods.complete && seemsStuck(situation, last)
      ? stuck('a pod that is not ready', 'NAME')
      : undefined;
  if (!rollout.moves || readOnly) return stuck(`pod ${pod.name}`, pod.name);

  const eviction = { kind: 'evict-pod', pod, fingerprint: pod.uid } as const;
  const refusal = pendingRefusal(state, eviction, now);
  return refusal ? stuck(`pod ${pod.name}`, pod.name, ` (${refusal.failure.message})`) : eviction;
}

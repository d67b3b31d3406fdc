import {
  applyChanges,
  type Change,
  describeChanges,
  grows,
  lowersMemory,
  withPartners,
} from '../sizing/resources.ts';
import { admittedInTemplate, decideAdmitted } from './admission.ts';
import { policyFingerprint, resourcesFingerprint } from './fingerprint.ts';
import { historyOf } from './memory.ts';
import { LOSSES } from './observation.ts';
import { capChanges, findBlockages, keepsCause, knownLimits, worthLooking } from './preflight.ts';
import { findRevert, type Revert } from './revert.ts';
import { awaitsLastResize, steadyMs, templateAsAsked } from './rollout.ts';
import { pendingRefusal, withTransient } from './state.ts';
import { type Condition, failedWrite, type Happening, type Hold } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { type Wish, workloadWrite } from './workload-write.ts';

/** Plans for a workload that is resized by writing its pod template. `fallback` is why in place came to this. */
export function planTemplate(situation: Situation, fallback?: string): Step | Need {
  const { target, workload, state } = situation;
  const key = policyFingerprint(target);
  const admitted = admittedInTemplate(state.stored);
  const decision = decideAdmitted(situation, workload.resources, admitted, historyOf(situation));
  switch (decision.kind) {
    case 'keep':
      return {
        verdict: { kind: 'kept' },
        state: state.stored.writes.has(key) ? withTransient(state, { policyFingerprint: key }) : state,
      };
    case 'hold':
      return { verdict: { kind: 'held', reason: decision.guard, changes: decision.changes } };
    case 'resize':
      return planWrite(situation, { changes: decision.changes, reason: decision.reason, fallback });
  }
}

/** Writes as much of a wish as can run, unless something says that now is not the time. */
export function planWrite(given: Situation, wish: Wish): Step | Need {
  if (worthLooking(given) && !knownLimits(given)) return { needs: 'limits' };
  const { changes, caps } = capChanges(given, templateAsAsked(given), wish.changes);
  if (changes.length === 0) return { verdict: { kind: 'kept' }, caps };

  const revert = findRevert(given);
  const situation = { ...given, state: withTransient(given.state, { revert: revert?.noticed }) };
  const hold = findHold(situation, changes, revert);
  const step = hold ? { verdict: hold } : planUnlessBlocked(situation, { ...wish, changes }, wish, revert);
  return 'needs' in step ? step : { ...step, state: situation.state, caps };
}

export function findHold(
  situation: Situation,
  changes: readonly Change[],
  revert: Revert | undefined,
): Hold | undefined {
  if (revert?.holdUntil && situation.now.wall < revert.holdUntil)
    return { kind: 'held', reason: 'fight', changes, rival: revert.rival, until: revert.holdUntil };
  // The other replica may have counted later than this one did. The next poll has a count that is newer than its write.
  if (situation.replicaWrote && !revert) return { kind: 'held', reason: 'replica', changes };
  return awaitsLastResize(situation, changes) ? { kind: 'held', reason: 'rollout', changes } : undefined;
}

function planUnlessBlocked(
  situation: Situation,
  allowed: Wish,
  wished: Wish,
  revert: Revert | undefined,
): Step | Need {
  const blockages = findBlockages(situation, allowed.changes);
  if ('needs' in blockages) return blockages;
  const blocked = withPartners(
    allowed.changes,
    (change) => grows(change) && blockages.some(({ resource }) => resource === change.resource),
  );
  const why = [...new Set(blockages.map((blockage) => blockage.why))].join(', and ');
  const conditions: Condition[] =
    blocked.length > 0
      ? [{ type: 'blocked', message: `${describeChanges(blocked)} is not written, because ${why}` }]
      : [];

  const changes = allowed.changes.filter((change) => !blocked.includes(change));
  if (!keepsCause(changes, wished.changes))
    return { verdict: { kind: 'held', reason: 'blocked', changes: blocked }, conditions };
  const step = planSending(situation, { ...allowed, changes }, revert);
  return 'needs' in step ? step : { ...step, conditions };
}

function planSending(situation: Situation, wish: Wish, revert: Revert | undefined): Step | Need {
  const { target, workload, state, now, pods, limits, readOnly } = situation;
  const { changes } = wish;
  const fingerprint = resourcesFingerprint(target, applyChanges(workload.resources, changes));
  const refusal = pendingRefusal(state, { kind: 'write-workload', fingerprint }, now);
  if (refusal) return { verdict: failedWrite(refusal.failure) };

  // The rollout will take the pods' record of OOM kills with it, and a trial must know how they were before.
  const guarded = target.oomGuardMs > 0 && changes.some(lowersMemory);
  const { podsRead } = state.transient;
  // A write that is never made must not list the pods on every poll.
  const readLately = readOnly && podsRead && now.uptime - podsRead.at < steadyMs(target);
  if ((guarded || workload.rollout.total > 0) && !pods && !readLately) return { needs: 'pods' };
  if (readOnly) return { verdict: { kind: 'held', reason: readOnly, changes } };
  if (worthLooking(situation) && !limits) return { needs: 'limits' };

  const action = workloadWrite(situation, wish, {}, revert?.at);
  return {
    verdict: { kind: 'resized' },
    actions: [action],
    happenings: wish.fallback ? [] : blindSpots(situation, guarded),
  };
}

/** What a write has to do without, if the pods may not be listed. */
function blindSpots({ pods }: Situation, guarded: boolean): Happening[] {
  if (!pods?.denied || pods.complete) return [];
  const loss = guarded && pods.pods.length === 0 ? LOSSES.oomGuard : LOSSES.pods;
  return [{ kind: 'right-missing', loss, denial: pods.denied }];
}

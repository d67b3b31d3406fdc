import { applyChanges, lowersMemory } from '../sizing/resources.ts';
import type { WriteTemplate } from './actions.ts';
import { decideAdmitted, untouchedBy } from './admission.ts';
import { recordWrite } from './fight.ts';
import { countingFingerprint, policyFingerprint, resourcesFingerprint } from './fingerprint.ts';
import { historyOf, toSave } from './memory.ts';
import { findRevert } from './revert.ts';
import { withTransient } from './state.ts';
import { failedWrite } from './status.ts';
import type { Need, Situation, Step } from './step.ts';

/** A dry run never makes its shrink, and must not list the pods for it on every poll. */
const DRY_RUN_READS_PODS_EVERY_MS = 60_000;

/** Plans for a workload that is resized by writing its pod template. `fallback` is why in place came to this. */
export function planTemplate(situation: Situation, fallback?: string): Step | Need {
  const { target, workload, state } = situation;
  const key = policyFingerprint(target);
  const last = state.stored.writes.get(key);
  const decision = decideAdmitted(situation, workload.resources, last?.admitted, historyOf(situation));
  switch (decision.kind) {
    case 'keep':
      return {
        verdict: { kind: 'kept' },
        state: last ? withTransient(state, { policyFingerprint: key }) : state,
      };
    case 'hold':
      return { verdict: { kind: 'held', reason: decision.guard, changes: decision.changes } };
    case 'resize':
      return planWrite(situation, { ...decision, fallback });
  }
}

type Wish = Pick<WriteTemplate, 'changes' | 'reason' | 'fallback'>;

/** Writes the template, unless something says that now is not the time. */
export function planWrite(situation: Situation, wish: Wish): Step | Need {
  const { target, workload, now, pods, dryRun } = situation;
  const { changes } = wish;
  const revert = findRevert(situation);
  const state = withTransient(situation.state, { revert: revert?.noticed });
  const hold = (reason: 'replica' | 'dry-run'): Step => ({
    verdict: { kind: 'held', reason, changes },
    state,
  });

  if (revert?.holdUntil && now.wall < revert.holdUntil)
    return {
      verdict: { kind: 'held', reason: 'fight', changes, rival: revert.rival, until: revert.holdUntil },
      state,
    };
  // The other replica may have counted later than this one did. The next poll has a count that is newer than its write.
  if (situation.replicaWrote && !revert) return hold('replica');

  const resources = applyChanges(workload.resources, changes);
  const fingerprint = resourcesFingerprint(target, resources);
  const refusal = state.transient.refusals['write-template'];
  if (refusal?.fingerprint === fingerprint && now.uptime < refusal.retryAt)
    return { verdict: failedWrite(refusal.failure), state };

  const guarded = target.oomGuardMs > 0 && changes.some(lowersMemory);
  const { podsReadAt = Number.NEGATIVE_INFINITY } = state.transient;
  const readLately = dryRun && now.uptime - podsReadAt < DRY_RUN_READS_PODS_EVERY_MS;
  if (guarded && !pods && !readLately) return { needs: 'pods' };
  if (dryRun) return hold('dry-run');

  const key = policyFingerprint(target);
  const last = state.stored.writes.get(key);
  const writes = new Map(state.stored.writes);
  // After a reload, the record of the former policy would look like a rival's.
  writes.delete(state.transient.policyFingerprint ?? key);
  writes.set(key, {
    ...recordWrite(last, { at: now.wall, wrote: fingerprint, revertedAt: revert?.at }),
    counting: countingFingerprint(target),
    admitted: untouchedBy(changes, last?.admitted),
  });
  const stored = toSave(situation, { ...state.stored, writes });
  const blind = guarded && pods?.denied && !pods.complete && pods.pods.length === 0;
  return {
    verdict: { kind: 'resized' },
    actions: [{ ...wish, kind: 'write-template', resources, fingerprint, stored, policyFingerprint: key }],
    state,
    happenings: blind
      ? [{ kind: 'right-missing', loss: 'the OOM guard is off', denial: pods.denied ?? '' }]
      : [],
  };
}

import { scalesReplicas } from '../sizing/policy.ts';
import { applyChanges } from '../sizing/resources.ts';
import type { WriteWorkload } from './actions.ts';
import { untouchedBy } from './admission.ts';
import { recordWrite } from './fight.ts';
import { countingFingerprint, policyFingerprint, resourcesFingerprint } from './fingerprint.ts';
import { toSave } from './memory.ts';
import { watchedLowerings } from './oom-watch.ts';
import { concerns } from './rollout.ts';
import type { PastResize, StoredState } from './state.ts';
import type { Situation } from './step.ts';
import { baselineOf, beginTrial, trialAfterRollback } from './trial-start.ts';

/** Enough for the last resize of several nannies, and for the lowerings of memory that are still watched. */
const MAX_PAST_RESIZES = 8;

export type Wish = Pick<WriteWorkload, 'changes' | 'reason' | 'fallback' | 'rollback'>;

/** The action for a write of the template or the replicas, with all that the annotation is to say about it. */
export function workloadWrite(
  situation: Situation,
  wish: Wish,
  more: Partial<StoredState> = {},
  revertedAt?: number,
): WriteWorkload {
  const { target, workload, state, now } = situation;
  const resources = applyChanges(workload.resources, wish.changes);
  const fingerprint = resourcesFingerprint(target, resources);
  const key = policyFingerprint(target);
  // What admission made of an earlier value, under any policy, says nothing of the new one.
  const writes = new Map(
    [...state.stored.writes].map(([policy, record]) => [
      policy,
      record.admitted ? { ...record, admitted: untouchedBy(wish.changes, record.admitted) } : record,
    ]),
  );
  const formerKey = state.transient.policyFingerprint ?? key;
  const [last, former] = [writes.get(key), writes.get(formerKey)];
  // After a reload, the record of the former policy would look like a rival's.
  writes.delete(formerKey);
  writes.set(key, {
    ...recordWrite(last, { at: now.wall, wrote: fingerprint, revertedAt }),
    counting: countingFingerprint(target),
    admitted: [...new Set([last, former])].flatMap((record) => record?.admitted ?? []),
  });
  const stored = toSave(situation, {
    ...state.stored,
    ...more,
    writes,
    resizes: resizesAfter(situation, wish),
  });
  return { ...wish, kind: 'write-workload', resources, fingerprint, stored, policyFingerprint: key };
}

function resizesAfter(situation: Situation, { changes, rollback }: Wish): PastResize[] {
  const { target, workload, counts, state, now } = situation;
  const before = scalesReplicas(target) ? undefined : baselineOf(situation);
  const latest: PastResize = {
    at: now.wall,
    counts,
    changes: changes.map(({ container, field, resource, from, to }) => ({
      container,
      field,
      resource,
      from,
      to,
    })),
    template: workload.templateFingerprint,
    undoes: rollback && 'rollback',
    before,
    ...(before && (rollback ? trialAfterRollback : beginTrial)(situation, changes)),
  };
  const watched = watchedLowerings(situation);
  const earlier = state.stored.resizes.flatMap((resize) => {
    if (!concerns(target, resize)) return resize;
    return watched.includes(resize) ? { ...resize, trial: undefined } : [];
  });
  return [latest, ...earlier].slice(0, MAX_PAST_RESIZES);
}

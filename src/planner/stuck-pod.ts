import { slotKey } from '../sizing/resources.ts';
import type { EvictPod } from './actions.ts';
import { isReplaced, showsTrouble, steadyMs } from './rollout.ts';
import { type PastResize, pendingRefusal } from './state.ts';
import type { Condition } from './status.ts';
import type { Situation } from './step.ts';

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
export function findStuckPod(situation: Situation, last: PastResize): EvictPod | Condition | undefined {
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

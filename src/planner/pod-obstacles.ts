import { crosses, decide } from '../sizing/decide.ts';
import { slotsOf } from '../sizing/policy.ts';
import {
  applyChanges,
  describeChanges,
  differences,
  formatValue,
  lowersMemory,
  shrinks,
  slotKey,
  withPartners,
} from '../sizing/resources.ts';
import type { Failure } from '../util/backoff.ts';
import type { ResizePod } from './actions.ts';
import { activeBounds } from './bounds.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import { historyOf } from './memory.ts';
import type { PodView } from './observation.ts';
import { type PodWish, RESIZABLE } from './pod-wishes.ts';
import { templateAsAsked } from './rollout.ts';
import { refusalOf } from './state.ts';
import { failedWrite } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { planWrite } from './template.ts';

/** A pod that cannot be given its size in place. */
export interface Obstacle {
  pod: PodView;
  failure: Failure;
}

const obstacleAt = (pod: PodView, problem: string): Obstacle => ({
  pod,
  failure: { kind: 'refusal', message: `pod ${pod.name} cannot be resized in place: ${problem}` },
});

export function findObstacle(
  situation: Situation,
  wishes: readonly PodWish[],
  chosen: readonly ResizePod[],
): Obstacle | undefined {
  // A pod that failed at a size that is no longer wanted simply moves on to the new one.
  // One that is merely unready is a failure only while the others are waiting for it.
  const stalled = chosen.length === 0 && wishes.some((wish) => wish.next);
  const failed = wishes.find((wish) => wish.problem && !wish.next && (wish.progress === 'failed' || stalled));
  return (
    bornTooSmall(situation, wishes) ??
    bornTooLarge(situation) ??
    (failed && obstacleAt(failed.pod, failed.problem ?? '')) ??
    chosen.map((resize) => obstacleTo(situation, resize)).find(Boolean)
  );
}

/** Why this resize is not worth sending: the API allows no such change, or has just refused it. */
export function obstacleTo(
  { target, workload, state, now }: Situation,
  resize: ResizePod,
): Obstacle | undefined {
  const { pod, changes, fingerprint } = resize;
  const impossible = changes.find(({ resource, to }) => to === undefined || !RESIZABLE.includes(resource));
  if (impossible) {
    const what =
      impossible.to === undefined ? 'a limit cannot be removed' : `${impossible.resource} cannot be changed`;
    return obstacleAt(pod, `${what} on a running pod`);
  }
  const refusal = refusalOf(state, resize);
  if (!refusal) return undefined;
  const mayFallBack =
    target.resizeMode === 'in-place-or-recreate' &&
    !resize.rollback &&
    resourcesFingerprint(target, workload.resources) !== fingerprint;
  return mayFallBack || now.uptime < refusal.retryAt ? obstacleAt(pod, refusal.failure.message) : undefined;
}

/** The kubelet does not raise the limit of a pod whose container is not running, so its OOM loop goes on. */
function bornTooSmall({ workload }: Situation, wishes: readonly PodWish[]): Obstacle | undefined {
  for (const { pod, next } of wishes) {
    if (!pod.oomLoop) continue;
    const key = slotKey({ container: pod.oomLoop, field: 'limits', resource: 'memory' });
    const [bornWith, wanted = 0n] = [workload.resources.get(key), (next ?? pod.shape).resources.get(key)];
    if (bornWith === undefined || wanted <= bornWith) continue;
    const remedy = `the template must give ${pod.oomLoop} a memory limit of ${formatValue(wanted, 'memory')}`;
    return obstacleAt(pod, `it is in an OOM loop, which a resize does not end; ${remedy}`);
  }
  return undefined;
}

/** Only a running pod can be resized, and this one may never run. */
function bornTooLarge(situation: Situation): Obstacle | undefined {
  const { target, counts, workload, pods, now, mode } = situation;
  const overdue = (pod: PodView) =>
    mode === 'check' || now.wall - pod.createdAt >= target.resizeGracePeriodMs;
  const pod = pods?.pods.find(
    (one) => one.phase === 'pending' && !one.scheduled && !pods.outdated.has(one.uid) && overdue(one),
  );
  if (!pod) return undefined;
  const decision = decide(target, counts, workload.resources, {
    ...historyOf(situation),
    sinceResizeMs: Number.POSITIVE_INFINITY,
  });
  const lowered =
    decision.kind === 'resize'
      ? decision.changes.filter((change) => change.field === 'requests' && shrinks(change))
      : [];
  if (lowered.length === 0) return undefined;
  return obstacleAt(
    pod,
    `it is Pending at the template's size; the template must be lowered (${describeChanges(lowered)})`,
  );
}

/** Gives the template the size that the pod should have, so that a new pod is born with it. */
export function planFallback(situation: Situation, { pod, failure }: Obstacle): Step | Need {
  const { target, counts, workload, pods } = situation;
  // The delays let this resize begin, but the other guards may have learnt something since.
  const history = { ...historyOf(situation), sinceResizeMs: Number.POSITIVE_INFINITY };
  const { resources: asked, enacted = asked } = pod.shape;
  const decision = decide(target, counts, enacted, history);
  if (decision.kind === 'hold' && !pod.oomLoop)
    return { verdict: { kind: 'held', reason: decision.guard, changes: decision.changes } };

  const wanted = decision.kind === 'resize' ? applyChanges(enacted, decision.changes) : asked;
  const all = differences(slotsOf(target), templateAsAsked(situation), wanted);
  const unsafe = withPartners(
    all,
    (change) => lowersMemory(change) && history.oomKilled.has(change.container),
  );
  // Pods may run at a size that the template has failed at, and a step back for them can be a step out for it.
  const bounded = withPartners(all, (change) =>
    activeBounds(situation).some(
      (bound) =>
        slotKey(bound) === slotKey(change) &&
        crosses(bound, change.to) &&
        crosses({ ...bound, value: change.from }, change.to),
    ),
  );
  const changes = all.filter((change) => !unsafe.includes(change) && !bounded.includes(change));
  if (changes.length > 0)
    return planWrite(situation, { changes, reason: 'in place failed', fallback: failure.message });
  if (unsafe.length > 0) return { verdict: { kind: 'held', reason: 'oom-guard', changes: unsafe } };
  if (bounded.length > 0) return { verdict: { kind: 'held', reason: 'rollback', changes: bounded } };
  if (workload.rollout.moves && pods?.outdated.has(pod.uid))
    return {
      verdict: { kind: 'held', reason: 'rollout', changes: differences(slotsOf(target), enacted, wanted) },
    };
  const message = `${failure.message}. The template has that size already: delete the pod to have it replaced`;
  return { verdict: failedWrite({ ...failure, message }) };
}

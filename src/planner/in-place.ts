import { reversed } from '../sizing/resources.ts';
import { notUndone } from './aftercare.ts';
import { activeBounds, boundsAfter } from './bounds.ts';
import { learn } from './memory.ts';
import type { PodView } from './observation.ts';
import { choosePods } from './pacing.ts';
import { findPodHarm, isBounded, planPuttingBack } from './pod-harm.ts';
import { findObstacle, obstacleTo, planFallback } from './pod-obstacles.ts';
import { reviewPods } from './pod-standing.ts';
import { type PodWish, wishesFor } from './pod-wishes.ts';
import { knownLimits, worthLooking } from './preflight.ts';
import { standingWrite } from './revert.ts';
import { type TargetState, withTransient } from './state.ts';
import { failedWrite } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { planTemplate } from './template.ts';

/** Plans for a workload whose running pods are resized through their `resize` subresource. */
export function planInPlace(situation: Situation): Step | Need {
  const { target, pods: view } = situation;
  if (!view) return { needs: 'pods' };
  if (view.denied) {
    if (target.resizeMode === 'in-place-or-recreate') return planTemplate(situation, view.denied);
    return {
      verdict: { kind: 'failed', stage: 'read', failure: { kind: 'standing', message: view.denied } },
    };
  }

  // A pod on a dead node will never answer, which says nothing about its size.
  const running = view.pods.filter(
    ({ phase, shape, nodeLost }) => phase === 'running' && !shape.incomplete && !nodeLost,
  );
  if (fallbackIsRollingOut(situation, running)) return planTemplate(situation);

  const known = { ...situation, state: afterTakingOver(situation) };
  const wishes = wishesFor(known, reviewPods(known, running));
  const wantsMore = wishes.some((wish) => wish.next || wish.caps);
  if (wantsMore && worthLooking(situation) && !knownLimits(situation)) return { needs: 'limits' };
  const pods = new Map(wishes.map(({ pod, memory }) => [pod.uid, memory]));
  const state = withTransient(known.state, { inPlace: { ...known.state.transient.inPlace, pods } });
  const step = planUndoing({ ...situation, state }, wishes) ?? planResizes({ ...situation, state }, wishes);
  if ('needs' in step) return step;

  const applied = wishes.filter((wish) => wish.justApplied).map(({ pod }) => pod.name);
  const happenings = step.happenings ?? [];
  if (applied.length > 0) happenings.unshift({ kind: 'pods-applied', pods: applied });
  const shown = wishes.find((wish) => wish.next || wish.progress !== 'proven') ?? wishes[0];
  return { state, shown: shown?.pod, caps: shown?.caps, ...step, happenings };
}

/** While it is, the template is what counts, and the old pods are left to be replaced. */
function fallbackIsRollingOut(situation: Situation, running: readonly PodView[]): boolean {
  const { target, workload, pods, now } = situation;
  const writtenAt = target.resizeMode === 'in-place-or-recreate' ? standingWrite(situation)?.at : undefined;
  if (writtenAt === undefined || !workload.rollout.moves || now.wall - writtenAt >= target.rolloutTimeoutMs)
    return false;
  return running.some((pod) => pod.createdAt <= writtenAt && pods?.outdated.has(pod.uid));
}

/** No record says when a former leader last resized a pod, so the delays count from the first sight of the pods. */
const afterTakingOver = ({ state, now }: Situation): TargetState =>
  state.transient.inPlace ? state : withTransient(state, { resizedAt: now.uptime });

/** Bounds a size that has done harm, and takes the pods back from it. */
function planUndoing(given: Situation, wishes: readonly PodWish[]): Step | undefined {
  const { target, readOnly } = given;
  const found = findPodHarm(given, wishes);
  const harm = found?.changes.every((change) => isBounded(given, change)) ? undefined : found;
  if (harm && !target.rollback) {
    const condition = notUndone(harm);
    return {
      verdict: failedWrite({ kind: 'standing', message: condition.message }),
      conditions: [condition],
    };
  }
  if (harm && readOnly)
    return { verdict: { kind: 'held', reason: readOnly, changes: harm.changes.map(reversed) } };

  const situation = harm
    ? { ...given, state: learn(given.state, { bounds: boundsAfter(given, harm) }) }
    : given;
  const { state } = situation;
  const resizes = target.rollback && !readOnly ? planPuttingBack(situation, wishes) : [];
  const actions = resizes.filter((resize) => !obstacleTo(situation, resize));
  if (actions.length > 0) return { verdict: { kind: 'resized' }, actions, state: sharingBounds(situation) };
  const obstacle = resizes[0] && obstacleTo(situation, resizes[0]);
  if (obstacle) return { verdict: failedWrite(obstacle.failure), state };
  return harm && { verdict: { kind: 'held', reason: 'rollback', changes: harm.changes }, state };
}

/** If someone has deleted the annotation, a replica that has started since knows no bound, and would try the size again. */
function sharingBounds(situation: Situation): TargetState {
  const { workload, state } = situation;
  const shared = activeBounds(situation).every(({ at }) =>
    workload.stored.bounds.some((bound) => bound.at === at),
  );
  return shared ? state : withTransient(state, { unsaved: true });
}

function planResizes(situation: Situation, wishes: readonly PodWish[]): Step | Need {
  const { target, readOnly } = situation;
  const chosen = choosePods(wishes).flatMap(({ next }) => next ?? []);
  const obstacle = findObstacle(situation, wishes, chosen);
  if (obstacle && target.resizeMode === 'in-place-or-recreate') return planFallback(situation, obstacle);

  const actions = chosen.filter((resize) => !obstacleTo(situation, resize));
  const [first] = actions;
  if (first && readOnly) return { verdict: { kind: 'held', reason: readOnly, changes: first.changes } };
  if (obstacle) return { verdict: failedWrite(obstacle.failure), actions };
  if (first) return { verdict: { kind: 'resized' }, actions };

  const waiting = wishes.find((wish) => wish.hold || wish.next);
  const paced = waiting?.next && ({ kind: 'held', reason: 'pacing', changes: waiting.next.changes } as const);
  return { verdict: waiting?.hold ?? paced ?? { kind: 'kept' } };
}

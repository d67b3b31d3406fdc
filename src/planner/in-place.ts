import { decide } from '../sizing/decide.ts';
import { slotsOf } from '../sizing/policy.ts';
import { applyChanges, differences, lowersMemory, sameResource } from '../sizing/resources.ts';
import type { Failure } from '../util/backoff.ts';
import type { ResizePod } from './actions.ts';
import { asAskedFor } from './admission.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import { historyOf } from './memory.ts';
import type { PodView } from './observation.ts';
import { choosePods } from './pacing.ts';
import { reviewPods } from './pod-standing.ts';
import { type PodWish, RESIZABLE, wishesFor } from './pod-wishes.ts';
import { standingWrite } from './revert.ts';
import { type TargetState, withTransient } from './state.ts';
import { failedWrite } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { planTemplate, planWrite } from './template.ts';

/** A pod that cannot be given its size in place. */
interface Obstacle {
  pod: PodView;
  failure: Failure;
}

/** Plans for a workload whose running pods are resized through their `resize` subresource. */
export function planInPlace(situation: Situation): Step | Need {
  const { target, pods: view } = situation;
  if (!view) return { needs: 'pods' };
  const mayRecreate = target.resizeMode === 'in-place-or-recreate';
  if (view.denied) {
    if (mayRecreate) return planTemplate(situation, view.denied);
    return {
      verdict: { kind: 'failed', stage: 'read', failure: { kind: 'standing', message: view.denied } },
    };
  }

  const running = view.pods.filter(({ phase, shape }) => phase === 'running' && !shape.incomplete);
  const writtenAt = (mayRecreate && standingWrite(situation)?.at) || 0;
  // While a fallback rolls out, the template is what counts, and the old pods are left to be replaced.
  if (running.some((pod) => pod.createdAt <= writtenAt && view.outdated.has(pod.uid)))
    return planTemplate(situation);

  const known = { ...situation, state: afterTakingOver(situation) };
  const wishes = wishesFor(known, reviewPods(known, running));
  const pods = new Map(wishes.map(({ pod, memory }) => [pod.uid, memory]));
  const state = withTransient(known.state, { inPlace: { ...known.state.transient.inPlace, pods } });
  const step = planResizes({ ...situation, state }, wishes);
  if ('needs' in step) return step;

  const applied = wishes.filter((wish) => wish.justApplied).map(({ pod }) => pod.name);
  const happenings = step.happenings ?? [];
  if (applied.length > 0) happenings.unshift({ kind: 'pods-applied', pods: applied });
  const lagging = wishes.find((wish) => wish.next || wish.progress !== 'proven');
  return { state, shown: (lagging ?? wishes[0])?.pod, ...step, happenings };
}

/** No record says when a former leader last resized a pod, so the delays count from the first sight of the pods. */
const afterTakingOver = ({ state, now }: Situation): TargetState =>
  state.transient.inPlace ? state : withTransient(state, { resizedAt: now.uptime });

function planResizes(situation: Situation, wishes: PodWish[]): Step | Need {
  const { target, dryRun } = situation;
  const chosen = choosePods(wishes).flatMap(({ next }) => next ?? []);
  // A pod that failed at a size that is no longer wanted simply moves on to the new one.
  // One that is merely unready is a failure only while the others are waiting for it.
  const stalled = chosen.length === 0 && wishes.some((wish) => wish.next);
  const failed = wishes.find((wish) => wish.problem && !wish.next && (wish.progress === 'failed' || stalled));
  const obstacle = failed
    ? obstacleAt(failed.pod, failed.problem ?? '')
    : chosen.map((resize) => obstacleTo(situation, resize)).find(Boolean);
  if (obstacle && target.resizeMode === 'in-place-or-recreate') return planFallback(situation, obstacle);

  const actions = chosen.filter((resize) => !obstacleTo(situation, resize));
  const [first] = actions;
  if (first && dryRun) return { verdict: { kind: 'held', reason: 'dry-run', changes: first.changes } };
  if (obstacle) return { verdict: failedWrite(obstacle.failure), actions };
  if (first) return { verdict: { kind: 'resized' }, actions };

  const waiting = wishes.find((wish) => wish.hold || wish.next);
  const paced = waiting?.next && ({ kind: 'held', reason: 'pacing', changes: waiting.next.changes } as const);
  return { verdict: waiting?.hold ?? paced ?? { kind: 'kept' } };
}

/** Why this resize is not worth sending: the API allows no such change, or has just refused it. */
function obstacleTo({ target, workload, state, now }: Situation, resize: ResizePod): Obstacle | undefined {
  const { pod, changes, fingerprint } = resize;
  const impossible = changes.find(({ resource, to }) => to === undefined || !RESIZABLE.includes(resource));
  if (impossible) {
    const what =
      impossible.to === undefined ? 'a limit cannot be removed' : `${impossible.resource} cannot be changed`;
    return obstacleAt(pod, `${what} on a running pod`);
  }
  const refusal = state.transient.refusals['resize-pod'];
  if (refusal?.fingerprint !== fingerprint) return undefined;
  const mayFallBack =
    target.resizeMode === 'in-place-or-recreate' &&
    resourcesFingerprint(target, workload.resources) !== fingerprint;
  const stands = mayFallBack || now.uptime < refusal.retryAt;
  return stands ? obstacleAt(pod, refusal.failure.message) : undefined;
}

const obstacleAt = (pod: PodView, problem: string): Obstacle => ({
  pod,
  failure: { kind: 'refusal', message: `pod ${pod.name} cannot be resized in place: ${problem}` },
});

/** Gives the template the size that the pod should have, so that a new pod is born with it. */
function planFallback(situation: Situation, { pod, failure }: Obstacle): Step | Need {
  const { target, counts, workload } = situation;
  // The delays let this resize begin, but the other guards may have learnt something since.
  const history = { ...historyOf(situation), sinceResizeMs: Number.POSITIVE_INFINITY };
  const { resources: asked, enacted = asked } = pod.shape;
  const decision = decide(target, counts, enacted, history);
  if (decision.kind === 'hold')
    return { verdict: { kind: 'held', reason: decision.guard, changes: decision.changes } };

  const wanted = decision.kind === 'resize' ? applyChanges(enacted, decision.changes) : asked;
  const template = asAskedFor(workload.resources, standingWrite(situation)?.admitted);
  const all = differences(slotsOf(target), template, wanted);
  const unsafe = all.filter((change) => lowersMemory(change) && history.oomKilled.has(change.container));
  const changes = all.filter((change) => !unsafe.some((other) => sameResource(change, other)));
  if (changes.length > 0)
    return planWrite(situation, { changes, reason: 'in place failed', fallback: failure.message });
  if (unsafe.length > 0) return { verdict: { kind: 'held', reason: 'oom-guard', changes: unsafe } };
  const message = `${failure.message}. The template has that size already: delete the pod to have it replaced`;
  return { verdict: failedWrite({ ...failure, message }) };
}

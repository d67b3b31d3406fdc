import { slotsOf } from '../sizing/policy.ts';
import { differences, lowers, slotKey } from '../sizing/resources.ts';
import { memoize } from '../util/memoize.ts';
import { formatDuration } from '../util/text.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import type { PodShape, PodView } from './observation.ts';
import type { Paced } from './pacing.ts';
import { isEnacted, readyAtSizeForMs } from './pod-signs.ts';
import { steadyMs } from './rollout.ts';
import type { PodMemory } from './state.ts';
import type { Situation } from './step.ts';

/** How one running pod is doing with its size. */
export interface PodStanding extends Omit<Paced, 'next'> {
  /** What to remember of it for the next poll. */
  memory: PodMemory;
  /** Why it has failed, or has been `suspect` for too long. */
  problem?: string | undefined;
  /** Whether a resize by the nanny has taken effect since the last poll. */
  justApplied?: boolean;
  /** Whether the watch has yet to bring the nanny's own write, so that `pod` is out of date. */
  stale?: boolean;
}

interface ShapeFacts {
  fingerprint: string;
  matchesTemplate: boolean;
  /** `undefined` if the kubelet does not say. */
  enacted: boolean | undefined;
}

export function reviewPods(situation: Situation, pods: readonly PodView[]): PodStanding[] {
  const { target, workload, state } = situation;
  const slots = slotsOf(target);
  const inTemplate = slots.filter((slot) => workload.resources.has(slotKey(slot)));
  // Thousands of pods have a handful of shapes between them.
  const factsOf = memoize(
    (shape: PodShape): ShapeFacts => ({
      fingerprint: resourcesFingerprint(target, shape.resources),
      matchesTemplate: differences(inTemplate, workload.resources, shape.resources).length === 0,
      enacted: isEnacted(shape, slots),
    }),
  );

  // On the first poll, a replacement shows by its resized siblings, or by holding the nanny itself.
  const known = state.transient.inPlace?.pods;
  const mayBeNew = known !== undefined || pods.some((pod) => !factsOf(pod.shape).matchesTemplate);
  return pods.map((pod) => {
    const facts = factsOf(pod.shape);
    const newcomer = facts.matchesTemplate && (mayBeNew || pod.isOwn);
    // It may be the canary of a nanny that is gone, so this one waits for it as if the resize were its own.
    const request = turnedUnreadySinceResize(pod)
      ? { fingerprint: facts.fingerprint, wasReady: true }
      : undefined;
    const memory = known?.get(pod.uid) ?? { newcomer, request };
    return assess(situation, pod, memory, facts);
  });
}

const turnedUnreadySinceResize = ({ ready, readyChangedAt, writer }: PodView): boolean =>
  !ready && writer !== undefined && writer.isNanny && readyChangedAt >= writer.at;

/** A pod that was given less is ready at first whatever the size, so the others wait to see that it stays so. */
function isSoaking(
  { target, workload, now }: Situation,
  pod: PodView,
  { lastGood = workload.resources }: PodMemory,
): boolean {
  if (!pod.writer?.isNanny || readyAtSizeForMs(pod, now) >= steadyMs(target) / 4) return false;
  return differences(slotsOf(target), lastGood, pod.shape.resources).some(lowers);
}

function assess(situation: Situation, pod: PodView, earlier: PodMemory, facts: ShapeFacts): PodStanding {
  const { target, now } = situation;
  const { fingerprint, enacted } = facts;
  const { request, lastWrite, unsettledSince = now.uptime } = earlier;
  const withinGrace = now.uptime - unsettledSince <= target.resizeGracePeriodMs;
  if (request?.ofVersion === pod.version && withinGrace)
    return { pod, memory: earlier, fingerprint: request.fingerprint, progress: 'waiting', stale: true };

  const revertedAt =
    lastWrite && lastWrite.wrote !== fingerprint ? (earlier.revertedAt ?? now.wall) : undefined;
  // Without a request of the nanny's, only a reported difference counts: a condition may be about another container.
  const tookEffect = request ? enacted && !pod.resize && (pod.ready || !request.wasReady) : enacted !== false;
  const heldSteady = earlier.heldSteady || (tookEffect && readyAtSizeForMs(pod, now) >= steadyMs(target));
  const memory = { ...earlier, request: undefined, unsettledSince: undefined, revertedAt, heldSteady };
  const settled = { pod, memory, fingerprint };
  if (tookEffect && pod.ready) {
    const progress = heldSteady || !isSoaking(situation, pod, earlier) ? 'proven' : 'suspect';
    return { ...settled, progress, justApplied: request?.fingerprint === fingerprint };
  }
  if (tookEffect && !pod.writer?.isNanny) return { ...settled, progress: 'unready' };

  const standing = { pod, memory: { ...earlier, revertedAt, unsettledSince }, fingerprint };
  const { reason = tookEffect ? 'unready' : 'unfinished', message } = pod.resize ?? {};
  // The kubelet tries again after an Error, and after a resize is Deferred.
  const final = reason === 'Infeasible';
  if (!final && withinGrace) return { ...standing, progress: tookEffect ? 'suspect' : 'waiting' };
  const problem = final
    ? `the kubelet reports ${reason}`
    : `it is still ${reason} after ${formatDuration(target.resizeGracePeriodMs)}`;
  return {
    ...standing,
    progress: tookEffect ? 'suspect' : 'failed',
    problem: message ? `${problem}: ${message}` : problem,
  };
}

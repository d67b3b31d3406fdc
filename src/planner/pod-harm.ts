// The trial of a resize in place. Nothing about it is stored, so after a restart the template stands in for the last good size.
import { type Bound, crosses } from '../sizing/decide.ts';
import { slotsOf } from '../sizing/policy.ts';
import type { Quantity } from '../sizing/quantity.ts';
import {
  type Change,
  differences,
  grows,
  lowers,
  lowersMemory,
  slotKey,
  withPartners,
} from '../sizing/resources.ts';
import { formatDuration } from '../util/text.ts';
import type { ResizePod } from './actions.ts';
import { asAskedFor } from './admission.ts';
import { activeBounds } from './bounds.ts';
import type { PodView } from './observation.ts';
import { PODS_AT_ONCE } from './pacing.ts';
import { isHealthy } from './pod-signs.ts';
import { type PodWish, podResize } from './pod-wishes.ts';
import { isRecent } from './rollout.ts';
import { refusalOf } from './state.ts';
import type { Situation } from './step.ts';
import { type Harm, namedIn } from './trial.ts';

const BELOW_USAGE = /below current usage/;

/** A size that must not be given to another pod, and must not be written to the template either. */
export function findPodHarm(situation: Situation, wishes: readonly PodWish[]): Harm | undefined {
  for (const { next } of wishes) {
    const refusal = next && refusalOf(situation.state, next);
    if (!next || !refusal?.overLimits) continue;
    const { message } = refusal.failure;
    return {
      changes: namedIn(message, next.changes),
      why: `it was refused for pod ${next.pod.name}: ${message}`,
    };
  }

  const healthy = new Set(
    wishes.filter(({ pod }) => isHealthy(pod, situation)).map(({ fingerprint }) => fingerprint),
  );
  for (const wish of wishes) {
    if (wish.stale || !wish.pod.writer?.isNanny) continue;
    const harm =
      refusedByKubelet(situation, wish.pod) ?? starved(situation, wish, healthy.has(wish.fingerprint));
    if (harm && harm.changes.length > 0) return harm;
  }
  return undefined;
}

function refusedByKubelet({ target }: Situation, { name, resize, shape }: PodView): Harm | undefined {
  if (!resize || !shape.enacted) return undefined;
  const changes = differences(slotsOf(target), shape.enacted, shape.resources);
  const why = `the kubelet reports ${resize.reason} for pod ${name}: ${resize.message}`;
  if (resize.reason === 'Error' && BELOW_USAGE.test(resize.message))
    return { changes: withPartners(changes, lowersMemory), why };
  // Any other pod may find a larger node, but a DaemonSet's can only come back to the same one.
  const trapped = resize.reason === 'Infeasible' && target.workload.kind === 'DaemonSet';
  return trapped ? { changes: withPartners(changes, grows), why } : undefined;
}

function starved(situation: Situation, { pod, memory }: PodWish, healthyAtSize: boolean): Harm | undefined {
  const { target, now } = situation;
  const resizedAt = pod.writer?.at ?? 0;
  const ageMs = now.wall - resizedAt;
  if (
    (pod.oomKills.length === 0 && healthyAtSize) ||
    (ageMs >= target.oomGuardMs && !isRecent(situation, resizedAt))
  )
    return undefined;

  const changes = differences(
    slotsOf(target),
    memory.lastGood ?? situation.workload.resources,
    pod.shape.resources,
  );
  const killed = (change: Change) =>
    lowersMemory(change) &&
    pod.oomKills.some(({ container, at }) => container === change.container && at >= resizedAt);
  const lowered = withPartners(changes, killed);
  if (lowered[0])
    return { changes: lowered, why: `${lowered[0].container} was OOM-killed in pod ${pod.name}` };
  if (healthyAtSize || memory.heldSteady || memory.wasUnready || ageMs < target.rolloutTimeoutMs)
    return undefined;
  const why = `pod ${pod.name} has not stayed ready at the smaller size in ${formatDuration(target.rolloutTimeoutMs)}`;
  return { changes: withPartners(changes, lowers), why };
}

/** Whether a bound already keeps pods from a change that has failed, so that there is nothing to learn from it. */
export const isBounded = (situation: Situation, change: Change): boolean =>
  activeBounds(situation).some(
    (bound) =>
      slotKey(bound) === slotKey(change) &&
      crosses(bound, change.to) &&
      !(bound.kind === 'ceiling' && grows({ ...change, to: bound.value })),
  );

/** The resizes that take pods back from a failed size. */
export function planPuttingBack(situation: Situation, wishes: readonly PodWish[]): ResizePod[] {
  const bounds = activeBounds(situation);
  if (bounds.length === 0) return [];
  const resizes = wishes.flatMap(({ pod, stale }): ResizePod | [] => {
    if (stale || !pod.writer?.isNanny) return [];
    const asked = asAskedFor(pod.shape.resources, situation.state.transient.inPlace?.admitted);
    const crossed = bounds.filter(
      (bound) =>
        crosses(bound, asked.get(slotKey(bound))) &&
        (bound.kind === 'floor' || givesUpGrowth(pod, bound, bounds)),
    );
    const changes = crossed.flatMap(({ container, field, resource, kind, value }) => {
      const key = slotKey({ container, field, resource });
      const to = kind === 'floor' ? value : pod.shape.enacted?.get(key);
      return to === undefined ? [] : { container, field, resource, from: asked.get(key), to };
    });
    if (changes.length === 0) return [];
    return { ...podResize(situation, pod.shape, changes, crossed[0]?.why ?? ''), pod, rollback: true };
  });
  return resizes.slice(0, PODS_AT_ONCE);
}

/**
 * A pod above a ceiling is taken back only from growth that its node cannot give, and only if it would then be left
 * alone. From below the ceiling, or below a floor, it would be asked to grow again.
 */
function givesUpGrowth({ resize, shape }: PodView, ceiling: Bound, bounds: readonly Bound[]): boolean {
  const key = slotKey(ceiling);
  const growsTo = (to: Quantity | undefined) => grows({ ...ceiling, from: shape.enacted?.get(key), to });
  return (
    resize?.reason === 'Infeasible' &&
    growsTo(shape.resources.get(key)) &&
    !bounds.some((bound) => slotKey(bound) === key && growsTo(bound.value))
  );
}

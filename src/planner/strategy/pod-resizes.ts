// How each running pod stands towards the size that the pods are to have.
import { slotsOf, type Target } from '../../sizing/policy.ts';
import {
  applyChanges,
  type Change,
  differences,
  lowers,
  lowersMemory,
  type Resources,
  slotKey,
  withPartners,
} from '../../sizing/resources.ts';
import { memoize } from '../../util/memoize.ts';
import { formatDuration } from '../../util/text.ts';
import { holdUntil } from '../history/conflict.ts';
import { resourcesFingerprint } from '../history/fingerprint.ts';
import { asAskedFor, changesOnTrial, isOpen } from '../history/revision.ts';
import type { ResizePod } from '../model/actions.ts';
import { isResizing, restartsOn, sizedAt, steadyMs, unchangedForMs } from '../model/health.ts';
import type { PodShape, PodView } from '../model/observation.ts';
import type { Observed } from '../model/stages.ts';
import type { PodWrite, TargetState } from '../model/state.ts';
import { type Hold, held } from '../model/status.ts';
import type { Paced } from './pacing.ts';

export const RESIZABLE = ['cpu', 'memory'];

export interface PodResize extends Paced {
  pod: PodView;
  next?: (ResizePod & { restarts: boolean }) | undefined;
  /** Present if it should be resized, but the OOM guard, another writer or a window holds that back. */
  hold?: Hold | undefined;
  /** Why it has failed. */
  problem?: string | undefined;
  /** What to remember of the nanny's last write to it. */
  write: PodWrite | undefined;
}

export interface Goal {
  resources: Resources;
  why: string;
  /** Whether a pod may be left at other values than these. */
  tolerates(resources: Resources): boolean;
}

export function reviewPods(
  target: Target,
  observed: Observed,
  goal: Goal,
  { history, transient }: TargetState,
): PodResize[] {
  const { latest, template, live, now } = observed;
  const slots = slotsOf(target);
  const isRollback = latest?.reason === 'Rollback' && isOpen(latest);
  const fingerprint = resourcesFingerprint(target, goal.resources);
  const isGuarded = (change: Change) =>
    !isRollback &&
    lowersMemory(change) &&
    now.wall - (history.oomKills.get(change.container) ?? Number.NEGATIVE_INFINITY) < target.oomGuardMs;
  // A pod that was given less is ready at first whatever the size, so the others wait to see that it stays so.
  const soakMs = latest && isOpen(latest) && changesOnTrial(latest).some(lowers) ? steadyMs(target) / 4 : 0;

  const isDown = (pod: PodView) =>
    pod.oomLoop !== undefined || observed.kills.some((kill) => kill.pod === pod);

  // Thousands of pods have a handful of shapes between them.
  const review = memoize((shape: PodShape) => {
    // A limit that the template does not have either is a LimitRange's default.
    const all = differences(slots, asAskedFor(shape.resources, latest), goal.resources).filter(
      (change) => change.to !== undefined || template.has(slotKey(change)),
    );
    const kept = applyChanges(
      goal.resources,
      all.map((change) => ({ ...change, to: change.from })),
    );
    const wanted = all.length > 0 && goal.tolerates(kept) ? [] : all;
    const guarded = withPartners(wanted, isGuarded);
    const changes = wanted.filter((change) => !guarded.includes(change));
    const restarts = restartsOn(shape, changes);
    return {
      isUpdated: changes.length === 0,
      guarded,
      changes,
      restarts,
      resizing: isResizing(shape, slots),
      has: resourcesFingerprint(target, shape.resources),
    };
  });

  return live
    .filter(({ phase, shape }) => phase === 'running' && !shape.incomplete)
    .map((pod): PodResize => {
      const { isUpdated, guarded, changes, restarts, resizing, has } = review(pod.shape);
      const earlier = transient.podWrites?.get(pod.uid);
      const isStale =
        earlier?.ofVersion === pod.version &&
        now.wall - (earlier.record?.at ?? 0) <= target.resizeGracePeriodMs;
      if (isStale) return { pod, write: earlier, progress: 'waiting', isUpdated: true };
      // Whoever gives a pod the right size is no rival.
      const isReverted = earlier?.record !== undefined && earlier.record.wrote !== has;
      const write = isReverted
        ? isUpdated
          ? undefined
          : { ...earlier, revertedAt: earlier.revertedAt ?? now.wall }
        : earlier;
      const standing = {
        pod,
        write,
        isUpdated,
        ...progressOf(
          target,
          observed,
          pod,
          resizing || (write?.applied === false && pod.resize !== undefined),
          soakMs,
        ),
      };
      if (isUpdated)
        return { ...standing, hold: guarded.length > 0 ? held('oom-guard', guarded) : undefined };

      const until =
        write?.record && write.revertedAt !== undefined && !isRollback
          ? holdUntil(write.record, write.revertedAt)
          : undefined;
      if (until && now.wall < until)
        return { ...standing, hold: { kind: 'held', reason: 'fight', changes, rival: pod.writer, until } };
      // A rollout that has begun is finished, but a pod that is born later waits, unless it is down anyway.
      const { nextWindowAt } = observed;
      if (restarts && nextWindowAt !== undefined && !(latest && isOpen(latest)) && !isDown(pod))
        return {
          ...standing,
          hold: { kind: 'held', reason: 'maintenance-window', changes, until: nextWindowAt },
        };
      const resources = applyChanges(pod.shape.resources, changes);
      const rollback = isRollback || undefined;
      return {
        ...standing,
        next: {
          kind: 'resize-pod',
          pod,
          changes,
          reason: goal.why,
          resources,
          fingerprint,
          rollback,
          origin: latest?.reason,
          restarts,
        },
      };
    });
}

function progressOf(
  target: Target,
  { now }: Observed,
  pod: PodView,
  isResizing: boolean,
  soakMs: number,
): Pick<PodResize, 'progress' | 'problem'> {
  const byNanny = pod.writer?.isNanny === true;
  if (!isResizing && pod.ready)
    return { progress: byNanny && unchangedForMs(pod, now) < soakMs ? 'waiting' : 'proven' };
  if (!isResizing && !byNanny) return { progress: 'unready' };
  const { reason = isResizing ? 'unfinished' : 'unready', message } = pod.resize ?? {};
  // The kubelet tries again after an Error, and after a resize is Deferred. The server's times are in whole seconds.
  const waitedMs = (isResizing ? now.wall - sizedAt(pod) : unchangedForMs(pod, now)) - 1000;
  if (reason !== 'Infeasible' && waitedMs <= target.resizeGracePeriodMs) return { progress: 'waiting' };
  const problem =
    reason === 'Infeasible'
      ? `the kubelet reports ${reason}`
      : `it is still ${reason} after ${formatDuration(target.resizeGracePeriodMs)}`;
  return { progress: 'failed', problem: message ? `${problem}: ${message}` : problem };
}

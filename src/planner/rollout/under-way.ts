import type { Target } from '../../sizing/policy.ts';
import { changesOf, isOpen } from '../history/revision.ts';
import { isRolledOut, restartsPods, sizedAt } from '../model/health.ts';
import type { RolloutView } from '../model/stages.ts';
import type { Clocks } from '../model/state.ts';

/** Whether the newest revision is restarting pods. One that has got nowhere for the length of the timeout no longer counts. */
export function isUnderWay(target: Target, observed: RolloutView, clocks: Clocks | undefined): boolean {
  const {
    latest,
    workload: { rollout },
    live,
    now,
  } = observed;
  if (!latest || !restartsPods(latest.strategy, observed, changesOf(latest))) return false;
  const isInTime = (sinceMs: number) => sinceMs < target.rolloutTimeoutMs;
  const isYoung = isInTime(now.wall - (latest.startedAt ?? latest.at));
  if (latest.strategy === 'InPlace') {
    const isBusy = latest.status.phase !== 'Verifying' || live.some(({ ready }) => !ready);
    return (
      isOpen(latest) &&
      isBusy &&
      (isYoung || live.some((pod) => pod.writer?.isNanny && isInTime(now.wall - sizedAt(pod))))
    );
  }
  // With no controller there is no trial, and nothing has rolled out yet.
  if (!latest.before) return isYoung && !rollout.observed;
  const isMoving = isYoung || (clocks !== undefined && isInTime(now.uptime - clocks.stillSince));
  return isOpen(latest) && isMoving && !isRolledOut(rollout, latest.before);
}

// What a write of the template stores for its trial: how the pods were before, and the last good values.
import { slotsOf } from '../sizing/policy.ts';
import {
  applyChanges,
  type Change,
  differences,
  type Resources,
  reversed,
  slotKey,
} from '../sizing/resources.ts';
import { untouchedBy } from './admission.ts';
import { isHealthy, isStarting } from './pod-signs.ts';
import { standingResize, templateAsAsked } from './rollout.ts';
import type { Baseline, PastResize } from './state.ts';
import type { Situation } from './step.ts';

/** How the workload is doing before a write, unless it has no running pod. */
export function baselineOf(situation: Situation): Baseline | undefined {
  const { target, workload, pods, now } = situation;
  // In the middle of a trial, the pods that are down are no measure of what is normal.
  const last = standingResize(situation);
  if (last?.trial) return last.before;

  const { desired, total, ready } = workload.rollout;
  const running = pods?.pods.filter(({ phase, nodeLost }) => phase === 'running' && !nodeLost) ?? [];
  if (ready === 0 && running.length === 0) return undefined;
  return {
    unready: Math.max(0, desired - ready),
    missing: Math.max(0, desired - total),
    unscheduled: pods?.pods.filter(({ lacks }) => lacks.length > 0).length ?? 0,
    failing:
      running.length > 0 && !running.some((pod) => isHealthy(pod, situation) || isStarting(pod, target, now)),
  };
}

/** What a write of these changes puts on trial. */
export function beginTrial(
  situation: Situation,
  changes: readonly Change[],
): Pick<PastResize, 'trial' | 'fromLastGood'> {
  const trial = changesFromLastGood(situation, applyChanges(templateAsAsked(situation), changes));
  const unmoved = untouchedBy(trial, changes).map((change) => ({ ...change, from: change.to }));
  const all = [...trial, ...unmoved];
  const isPlain = all.every((one) =>
    changes.some((other) => slotKey(one) === slotKey(other) && one.from === other.from),
  );
  return { trial: trial.length > 0 ? trial : undefined, fromLastGood: isPlain ? undefined : all };
}

/** The values that a rollback leaves alone have still to prove themselves. */
export function trialAfterRollback(
  situation: Situation,
  changes: readonly Change[],
): Pick<PastResize, 'trial'> {
  const trial = untouchedBy(changes, standingResize(situation)?.trial);
  return { trial: trial.length > 0 ? trial : undefined };
}

function changesFromLastGood(situation: Situation, resources: Resources): Change[] {
  const { target, workload, pods } = situation;
  const healthy = pods?.pods.find((pod) => pod.phase === 'running' && isHealthy(pod, situation));
  const unproven = standingResize(situation)?.trial;
  if (!unproven && workload.rollout.creationFailure) return [];

  // A size that is itself still on trial is no size to go back to.
  const inForce = (target.resizeMode !== 'recreate' && healthy?.shape.enacted) || templateAsAsked(situation);
  return differences(slotsOf(target), applyChanges(inForce, unproven?.map(reversed) ?? []), resources);
}

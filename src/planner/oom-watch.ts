// A lowering of memory is watched for longer than its trial lasts, since the first OOM kill may be slow to come.
import {
  type Change,
  differences,
  lowers,
  lowersMemory,
  slotKey,
  withPartners,
} from '../sizing/resources.ts';
import type { PodView } from './observation.ts';
import { concerns, standingResize, templateAsAsked } from './rollout.ts';
import type { PastResize } from './state.ts';
import type { Situation } from './step.ts';
import type { Harm } from './trial.ts';

const sinceLastGood = ({ trial, fromLastGood, changes }: PastResize) => trial ?? fromLastGood ?? changes;

/** The resizes whose lowering of memory an OOM kill would still be blamed on, the latest first. */
export function watchedLowerings({ target, workload, state, now }: Situation): PastResize[] {
  return state.stored.resizes.filter(
    (resize) =>
      !resize.undoes &&
      resize.before !== undefined &&
      (resize.trial !== undefined || now.wall - resize.at < target.oomGuardMs) &&
      concerns(target, resize) &&
      sinceLastGood(resize).some(lowersMemory) &&
      resize.template === workload.templateFingerprint,
  );
}

/** An OOM kill of a container that has less memory than it had before a recent resize. */
export function findOomHarm(situation: Situation): Harm | undefined {
  const template = templateAsAsked(situation);
  // A pod that still has the size that was rolled back says nothing of the size that took its place.
  const isLeftOver = ({ shape }: PodView) => {
    const last = standingResize(situation);
    return last?.undoes && differences(last.changes, template, shape.resources).some(lowersMemory);
  };
  const killed = situation.pods?.pods.filter((pod) => pod.oomKills.length > 0 && !isLeftOver(pod)) ?? [];
  for (const resize of killed.length > 0 ? watchedLowerings(situation) : []) {
    for (const pod of killed) {
      const starved = (change: Change) =>
        lowersMemory(change) &&
        pod.oomKills.some(({ container, at }) => container === change.container && at >= resize.at - 1000) &&
        [template, pod.shape.resources].every((resources) =>
          lowers({ ...change, to: resources.get(slotKey(change)) }),
        );
      const changes = withPartners(sinceLastGood(resize), starved);
      if (changes[0]) return { changes, why: `${changes[0].container} was OOM-killed in pod ${pod.name}` };
    }
  }
  return undefined;
}

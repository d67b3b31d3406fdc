import { changesFrom, grows } from '../../sizing/resources.ts';
import { formatDuration } from '../../util/text.ts';
import { isRolledOut, steadyMs } from '../model/health.ts';
import { commandToDelete } from '../model/status.ts';
import type { Trial } from './failures.ts';

/** Why an open revision's rollout stands still, where that is not for its size, or there is no good size to go back to. */
export function whyStalled({ target, observed, revision, before, clocks }: Trial): string | undefined {
  const {
    workload: { rollout },
    live,
    pods,
    now,
  } = observed;
  // `status` and `check` look only once, so they go by when the last pod was made.
  const movedAt = live.reduce((at, pod) => Math.max(at, pod.createdAt), revision.startedAt ?? revision.at);
  const stillForMs = observed.mode === 'live' ? now.uptime - clocks.stillSince : now.wall - movedAt;
  const stalled = (why: string) =>
    `its rollout stands still, because ${why}${revision.lastGood ? '' : '. No earlier size is known to have worked, so there is none to go back to'}`;
  if (revision.strategy !== 'Template' || rollout.desired === 0 || isRolledOut(rollout, before))
    return undefined;
  if (rollout.paused)
    return now.wall - revision.at >= target.rolloutTimeoutMs
      ? stalled(
          rollout.indirect
            ? 'it is paused, as at a step of a canary; promote or resume it'
            : 'the Deployment is paused',
        )
      : undefined;
  if (rollout.creationFailure && stillForMs >= steadyMs(target) / 4)
    return stalled(`its pods cannot be created: ${rollout.creationFailure}`);
  if (stillForMs < target.rolloutTimeoutMs) return undefined;
  const heavy =
    rollout.total < rollout.desired &&
    live.find(({ shape }) =>
      changesFrom(revision.size, shape.resources).some((change) => change.to && grows(change)),
    );
  if (heavy)
    return stalled(
      `pods are missing, and one with a larger size may be filling a quota. Run: ${commandToDelete(target, heavy.name)}`,
    );
  const waiting = live.find((pod) => pod.waitingFor);
  if (waiting) return stalled(`pod ${waiting.name} is waiting: ${waiting.waitingFor}`);
  const lost = pods?.pods.find((pod) => pod.nodeLost || observed.stranded?.has(pod.uid));
  if (lost) return stalled(`the node of pod ${lost.name} has stopped reporting`);
  const unready = live.find((pod) => !pod.ready);
  if (rollout.indirect && !unready && rollout.updated > 0)
    return stalled(
      `only ${rollout.updated} of its ${rollout.total} pods have the size; a canary may be waiting to be promoted`,
    );
  if (rollout.indirect && !unready)
    return stalled(
      "its operator has not passed the size on to the pods; check the operator's log, and any resourcesPath and podSelector",
    );
  return stalled(
    unready
      ? `pod ${unready.name} is not ready`
      : `no pod has been replaced in ${formatDuration(target.rolloutTimeoutMs)}`,
  );
}

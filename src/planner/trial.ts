// A resize of a running workload is on trial until its pods have stayed ready at the new size.
import type { Quantity } from '../sizing/quantity.ts';
import { type Change, differences, grows, lowers, slotKey, withPartners } from '../sizing/resources.ts';
import { formatDuration } from '../util/text.ts';
import type { PodView, Rollout } from './observation.ts';
import { isEnacted, isHealthy, isSteady } from './pod-signs.ts';
import { isReplaced, isRolledOut, steadyMs } from './rollout.ts';
import type { PastResize, TrialClocks } from './state.ts';
import type { Situation } from './step.ts';

/** Changes that did harm, each from the last good value, and a clause that says what happened. */
export interface Harm {
  changes: readonly Change[];
  why: string;
}

export type Judgement =
  { kind: 'open' } | { kind: 'passed' } | { kind: 'void' } | ({ kind: 'failed' } & Harm);

/** A rollout that is stuck for some other reason does not keep its trial open for ever. */
const LONGEST_TRIAL_MS = 24 * 3_600_000;

/** Keeps the clocks of a trial that the pods cannot supply. */
export function timeTrial(
  { target, workload: { rollout }, state, now }: Situation,
  resize: PastResize,
): TrialClocks {
  const earlier = state.transient.trial?.of === resize.at ? state.transient.trial : undefined;
  const since = (holds: boolean, start: number | undefined) => (holds ? (start ?? now.uptime) : undefined);
  const { observed, desired, total, ready } = rollout;
  const { kind } = target.workload;
  // These two kinds have no condition for it. A StatefulSet also leaves pods out while an earlier one is not ready.
  const creates = kind === 'DaemonSet' || (kind === 'StatefulSet' && ready === total);
  const missing = creates && observed && desired - total > (resize.before?.missing ?? 0);
  return {
    of: resize.at,
    desired,
    updatedSince: since(rollout.moves && (!observed || rollout.updated > 0), earlier?.updatedSince),
    rolledOutSince: since(
      resize.before !== undefined && isRolledOut(rollout, resize.before),
      earlier?.rolledOutSince,
    ),
    readySince: since(observed && readyAtNewSize(rollout) > 0, earlier?.readySince),
    missingSince: since(missing, earlier?.desired === desired ? earlier.missingSince : undefined),
    heldSteady: earlier?.heldSteady ?? false,
  };
}

/** The pods that have the values on trial. */
export function podsOnTrial({ workload, pods }: Situation, { at, trial = [] }: PastResize): PodView[] {
  const has = (pod: PodView, expected: (change: Change) => Quantity | undefined) =>
    trial.every((change) => [undefined, pod.shape.resources.get(slotKey(change))].includes(expected(change)));
  return (pods?.pods ?? []).filter((pod) => {
    if (pod.nodeLost || pod.phase === 'terminating' || pod.phase === 'finished') return false;
    // In place, a pod may have yet to take the size, or have been given more since. It then says nothing of it.
    const gotMore = () =>
      differences(trial.filter(lowers), workload.resources, pod.shape.resources).some(grows);
    if (pod.writer?.isNanny && (isEnacted(pod.shape, trial) === false || gotMore())) return false;
    // Admission may have changed a new pod's values, so that they are neither the old ones nor the template's.
    const madeSince = pod.createdAt > at && !has(pod, ({ from }) => from);
    return madeSince || has(pod, (change) => workload.resources.get(slotKey(change)));
  });
}

/** Whether some pod has stayed ready at the size on trial. Where no such pod can be read, the workload's status tells. */
export function hasHeldSteady(situation: Situation, resize: PastResize, clocks: TrialClocks): boolean {
  const { target, pods, now } = situation;
  const onTrial = podsOnTrial(situation, resize);
  if (clocks.heldSteady || onTrial.some((pod) => isSteady(pod, situation))) return true;
  const byStatus = pods?.complete === false && onTrial.length === 0;
  return byStatus && now.uptime - (clocks.readySince ?? now.uptime) >= steadyMs(target);
}

/** What is in quotes is the pod's name, which may have such a word in it too. */
const mentions = (refusal: string, { resource }: Change): boolean =>
  refusal.split('"').some((part, index) => index % 2 === 0 && part.includes(resource));

/** A quota or a LimitRange says which resource it refuses, and the others are not to blame. */
export function namedIn(refusal: string, changes: readonly Change[]): readonly Change[] {
  const named = changes.filter((change) => mentions(refusal, change));
  return named.length > 0 ? named : changes;
}

export function judgeTrial(situation: Situation, resize: PastResize, clocks: TrialClocks): Judgement {
  const { target, workload, pods, now } = situation;
  const { rollout } = workload;
  const { trial = [], at, template } = resize;
  if (template !== workload.templateFingerprint) return { kind: 'void' };

  const lasted = (since: number | undefined) => (since === undefined ? -1 : now.uptime - since);
  // A size that pods were given in place is known to run, but only the template's is known to be admitted.
  const changes = target.resizeMode === 'recreate' || resize.undoes ? trial : resize.changes;
  // The status can lag behind a rollback, and still tell of the values that this took back.
  const isOldNews =
    resize.undoes && resize.changes.some((change) => mentions(rollout.creationFailure ?? '', change));
  if (rollout.observed && rollout.creationFailure && !isOldNews)
    return {
      kind: 'failed',
      changes: namedIn(rollout.creationFailure, changes),
      why: `its pods cannot be created: ${rollout.creationFailure}`,
    };
  if (lasted(clocks.missingSince) >= steadyMs(target) / 4)
    return {
      kind: 'failed',
      changes,
      why: 'its pods are not being created; the Events of the workload say why',
    };
  if (!pods) return { kind: 'open' };

  const onTrial = podsOnTrial(situation, resize);
  const steady = onTrial.filter((pod) => isSteady(pod, situation)).length;
  const proven = pods.complete
    ? isReplaced(rollout) && steady > 0 && onTrial.length - steady <= (resize.before?.unready ?? 0)
    : lasted(clocks.rolledOutSince) >= steadyMs(target) && steady === onTrial.length;
  if (proven) return { kind: 'passed' };
  if (rollout.desired === 0 || (rollout.moves && now.wall - at >= LONGEST_TRIAL_MS)) return { kind: 'void' };
  if (!rollout.moves) return { kind: 'open' };

  const byPods = pods.complete || onTrial.length > 0;
  const harm = byPods
    ? harmToPods(situation, resize, onTrial, clocks)
    : !clocks.heldSteady &&
      lasted(clocks.updatedSince) >= target.rolloutTimeoutMs &&
      harmInStatus(situation, resize);
  return harm ? { kind: 'failed', ...harm } : { kind: 'open' };
}

/** Each pod gets the whole timeout from its own creation, so that neither a drain nor a long rollout counts against a size. */
function harmToPods(
  situation: Situation,
  resize: PastResize,
  onTrial: PodView[],
  clocks: TrialClocks,
): Harm | undefined {
  const { target, pods, now } = situation;
  const { trial = [], at, before } = resize;
  const overdue = (pod: PodView) => now.wall - Math.max(pod.createdAt, at) >= target.rolloutTimeoutMs;
  const timeout = formatDuration(target.rolloutTimeoutMs);

  const unscheduled = onTrial.filter((pod) => pod.lacks.length > 0 && overdue(pod));
  for (const { name, lacks } of unscheduled.slice(before?.unscheduled)) {
    const grown = withPartners(trial, (change) => grows(change) && lacks.includes(change.resource));
    if (grown.length > 0)
      return {
        changes: grown,
        why: `no node has had enough ${lacks.join(' and ')} for pod ${name} in ${timeout}`,
      };
  }
  const shrunk = withPartners(trial, lowers);
  const tried = onTrial.filter((pod) => pod.canRun);
  const othersReady = !pods?.complete && readyAtNewSize(situation.workload.rollout) > 1;
  if (shrunk.length === 0 || before?.failing || clocks.heldSteady || othersReady || !tried.some(overdue))
    return undefined;
  return tried.some((pod) => isHealthy(pod, situation))
    ? undefined
    : { changes: shrunk, why: `no pod has stayed ready at the smaller size in ${timeout}` };
}

/** The status does not say why a pod is not ready, so the size is blamed only if no pod at all is ready at it. */
function harmInStatus(
  { target, workload: { rollout } }: Situation,
  { trial = [], before }: PastResize,
): Harm | undefined {
  const worse = rollout.total - rollout.ready > (before?.unready ?? 0);
  if (!worse || rollout.updated === 0 || readyAtNewSize(rollout) > 0) return undefined;
  return {
    changes: trial,
    why: `no pod has become ready at the new size in ${formatDuration(target.rolloutTimeoutMs)}`,
  };
}

/** At least this many. */
const readyAtNewSize = ({ ready, total, updated }: Rollout) => ready - (total - updated);

// What the planner knows of a rollout: which resize began it, and whether it is over.
import { type Counts, slotsOf, type Target, UNITS } from '../sizing/policy.ts';
import { type Change, grows, type Resources, slotKey } from '../sizing/resources.ts';
import { admittedInTemplate, asAskedFor } from './admission.ts';
import type { Rollout, WorkloadView } from './observation.ts';
import type { Baseline, PastResize, StoredState } from './state.ts';
import type { Situation } from './step.ts';

/** How long pods must stay ready to prove a size: a minute, at the default rollout timeout. */
export const steadyMs = ({ rolloutTimeoutMs }: Target): number => Math.min(rolloutTimeoutMs / 5, 60_000);

/** Whether a resize at this time may still be landing, which is worth a closer watch. */
export const isRecent = ({ target, now }: Situation, at: number): boolean =>
  now.wall - at < 2 * target.rolloutTimeoutMs;

/** Several nannies may share the annotation, each with its own containers. */
export const concerns = (target: Target, { changes }: PastResize): boolean =>
  changes.some((change) => slotsOf(target).some((slot) => slotKey(slot) === slotKey(change)));

/** The workload's values as they were asked for, whatever admission made of them. */
export const templateAsAsked = ({ workload, state }: Situation): Resources =>
  asAskedFor(workload.resources, admittedInTemplate(state.stored));

/** Whether the workload still has the values that a resize gave it. */
export function stands(
  { changes, trial = [] }: PastResize,
  resources: Resources,
  stored: StoredState,
): boolean {
  const views = [resources, asAskedFor(resources, admittedInTemplate(stored))];
  return [...changes, ...trial].every((change) =>
    views.some((view) => view.get(slotKey(change)) === change.to),
  );
}

/** The last resize of this target's values, unless someone has changed those values since. */
export function standingResize({ target, workload, state: { stored } }: Situation): PastResize | undefined {
  const last = stored.resizes.find((resize) => concerns(target, resize));
  return last && stands(last, workload.resources, stored) ? last : undefined;
}

/** Whether every pod that is meant to be replaced has been, whether or not it is ready. */
export const isReplaced = ({ observed, updated, toUpdate, total, desired }: Rollout): boolean =>
  observed && updated >= toUpdate && total <= desired;

export const showsTrouble = ({ total, ready }: Rollout): boolean => ready < total;

/** Pods that were not ready before the resize are not expected to be ready after it. */
export const isRolledOut = (rollout: Rollout, { unready }: Baseline): boolean =>
  isReplaced(rollout) && rollout.ready >= Math.max(rollout.desired - unready, Math.min(rollout.desired, 1));

/** Whether these changes must wait for the last resize: one change at a time. */
export function awaitsLastResize(situation: Situation, changes: readonly Change[]): boolean {
  const { target, workload, counts, state, now } = situation;
  const last = standingResize(situation);
  const { rollout } = workload;
  if (!last?.before || last.before.failing || !rollout.moves || now.wall - last.at >= target.rolloutTimeoutMs)
    return false;

  const starving = (container: string) =>
    (state.stored.oomKills.get(container) ?? 0) >= last.at - 1000 ||
    state.transient.oomLoop?.container === container;
  if (changes.some((change) => change.resource === 'memory' && grows(change) && starving(change.container)))
    return false;
  const landing = last.trial !== undefined || last.undoes !== undefined;
  return (landing && !isRolledOut(rollout, last.before)) || mayBeOwnPods(last.counts, counts, workload);
}

/**
 * Whether the counts differ by no more than a rollout makes them differ. A surge pod, or an old one that is
 * terminating, is counted like any other, and the API server's gauge remembers it for minutes.
 */
function mayBeOwnPods(then: Counts, now: Counts, { rollout, layout }: WorkloadView): boolean {
  const own: Counts = {
    pods: rollout.desired,
    containers: rollout.desired * (layout.together.length + layout.alone.length),
  };
  const moved = UNITS.filter((unit) => then[unit] !== now[unit]);
  return (
    moved.length > 0 &&
    moved.every((unit) => Math.abs((now[unit] ?? 0) - (then[unit] ?? 0)) <= (own[unit] ?? 0))
  );
}

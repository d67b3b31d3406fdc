// How the stored state moves between the workload's annotation and the copy in this process.
import type { History } from '../sizing/decide.ts';
import type { Target } from '../sizing/policy.ts';
import { containersIn } from '../sizing/resources.ts';
import type { SaveState } from './actions.ts';
import { activeBounds, mergeBounds } from './bounds.ts';
import { policyFingerprint } from './fingerprint.ts';
import type { Instant, Observation, PodsView } from './observation.ts';
import { concerns } from './rollout.ts';
import {
  INITIAL_STATE,
  NOTHING_STORED,
  type PastResize,
  type PodMemory,
  pendingRefusal,
  type StoredState,
  type TargetState,
  withTransient,
} from './state.ts';
import type { Situation } from './step.ts';

/** Several nannies may look after one workload, each its own container. */
const MAX_WRITE_RECORDS = 4;

/**
 * Brings the state up to date with what was observed. The annotation outlives the process, and the copy
 * in memory outlives a writer that deletes or restores the annotation, so the later of the two counts.
 */
export function recall(
  target: Target,
  { workload, pods, limits, nodes, now }: Observation,
  previous: TargetState,
): { state: TargetState; replicaWrote: boolean } {
  const known = previous.transient.uid === workload.uid;
  let state = known ? previous : startAfresh(previous, workload.uid);

  const key = policyFingerprint(target);
  const remembered = state.stored.writes.get(key);
  if ((workload.stored.editedAt ?? 0) > (state.stored.editedAt ?? 0)) state = obey(workload.stored, state);
  else if (workload.stored.savedAt > state.stored.savedAt)
    state = { ...state, stored: adopt(target, workload.stored, state) };

  const last = state.stored.writes.get(key);
  const isNews = last !== undefined && last.at !== remembered?.at;
  if (isNews) {
    // The delays count from the last resize, whichever replica made it.
    const wroteAt = now.uptime - Math.max(0, now.wall - last.at);
    state = withTransient(state, { resizedAt: Math.max(state.transient.resizedAt, wroteAt) });
  }
  const readAt = now.uptime;
  if (pods)
    state = withTransient(noteOomKills(state, target, pods, now), {
      podsRead: { at: readAt, ready: workload.rollout.ready },
    });
  if (limits)
    state = withTransient(state, { limits: { view: limits, readAt, pods: workload.rollout.total } });
  if (nodes) state = withTransient(state, { nodes: { view: nodes, readAt } });
  return { state, replicaWrote: known && isNews };
}

/** A person has spoken, so every grudge of this process is dropped: its own bounds, its fights and its refusals. */
function obey(found: StoredState, { stored, transient }: TargetState): TargetState {
  const forgiven = ([uid, memory]: [string, PodMemory]) =>
    [uid, { ...memory, lastWrite: undefined, revertedAt: undefined }] as const;
  const inPlace = transient.inPlace && {
    ...transient.inPlace,
    pods: new Map([...transient.inPlace.pods].map(forgiven)),
  };
  return {
    stored: { ...found, oomKills: latestKills(found.oomKills, stored.oomKills) },
    transient: { ...transient, inPlace, revert: undefined, refusals: [] },
  };
}

/** A later annotation, with whatever this process knows that it lacks. */
function adopt(target: Target, found: StoredState, { stored, transient }: TargetState): StoredState {
  const key = policyFingerprint(target);
  const own = stored.writes.get(key);
  const lacksOwn = own !== undefined && own.at > (found.writes.get(key)?.at ?? -1);
  const writes = lacksOwn ? new Map(found.writes).set(key, own) : found.writes;
  const oomKills = latestKills(found.oomKills, stored.oomKills);
  if (!transient.unsaved) return { ...found, writes, oomKills };

  const isOwn = (resize: PastResize) => concerns(target, resize);
  const resizes = lacksOwn
    ? [...stored.resizes.filter(isOwn), ...found.resizes.filter((resize) => !isOwn(resize))]
    : found.resizes;
  return { ...found, writes, oomKills, resizes, bounds: mergeBounds(found.bounds, stored.bounds) };
}

/** A workload that was deleted and created again has reverted nothing. Its containers need as much as ever. */
function startAfresh({ stored, transient }: TargetState, uid: string): TargetState {
  const { resizedAt, window } = transient;
  return {
    stored: { ...NOTHING_STORED, oomKills: stored.oomKills },
    transient: {
      ...INITIAL_STATE.transient,
      uid,
      inPlace: transient.inPlace && { pods: new Map() },
      resizedAt,
      window,
      unsaved: stored.oomKills.size > 0,
    },
  };
}

function noteOomKills(state: TargetState, target: Target, { pods }: PodsView, now: Instant): TargetState {
  const { oomKills } = state.stored;
  const fresh = pods
    .flatMap((pod) => pod.oomKills)
    .filter(({ container, at }) => now.wall - at < target.oomGuardMs && at > (oomKills.get(container) ?? 0));
  if (fresh.length === 0) return state;
  const seen = fresh.map(({ container, at }) => [container, at] as const);
  return learn(state, { oomKills: latestKills(oomKills, seen) });
}

function latestKills(known: StoredState['oomKills'], others: Iterable<readonly [string, number]>) {
  const merged = new Map(known);
  for (const [container, at] of others) merged.set(container, Math.max(at, merged.get(container) ?? 0));
  return merged;
}

/** Changes the stored state in memory. The next write takes it along, or `planSaving` makes one. */
export const learn = (state: TargetState, changes: Partial<StoredState>): TargetState => ({
  stored: { ...state.stored, ...changes },
  transient: { ...state.transient, unsaved: true },
});

/** The stored state as a write is to carry it: later than any copy so far, and of bounded size. */
export function toSave({ target, now }: Situation, stored: StoredState): StoredState {
  const managed = containersIn(target.rules);
  const expired = ([container, at]: [string, number]) =>
    managed.includes(container) && now.wall - at >= target.oomGuardMs;
  return {
    ...stored,
    savedAt: Math.max(now.wall, stored.savedAt + 1),
    writes: new Map([...stored.writes].sort(([, a], [, b]) => b.at - a.at).slice(0, MAX_WRITE_RECORDS)),
    oomKills: new Map([...stored.oomKills].filter((kill) => !expired(kill))),
  };
}

export function planSaving(situation: Situation): SaveState[] {
  const { state, now, readOnly } = situation;
  if (!state.transient.unsaved || readOnly || pendingRefusal(state, { kind: 'save-state' }, now)) return [];
  return [{ kind: 'save-state', stored: toSave(situation, state.stored) }];
}

/** What the delays, the window, the OOM guard and the bounds need to know of the past. */
export function historyOf(situation: Situation): History {
  const { target, state, now } = situation;
  const recent = [...state.stored.oomKills].filter(
    ([, at]) => target.oomGuardMs > 0 && now.wall - at < target.oomGuardMs,
  );
  return {
    sinceResizeMs: now.uptime - state.transient.resizedAt,
    window: state.transient.window,
    bounds: activeBounds(situation),
    oomKilled: new Set(recent.map(([container]) => container)),
  };
}

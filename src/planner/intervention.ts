// What a person does to the stored state from outside the nanny: `undo` and `resume`.
import { type Change, describeChanges, type Resources, reversed, slotKey } from '../sizing/resources.ts';
import { stands } from './rollout.ts';
import type { PastResize, StoredState } from './state.ts';

export type Undoing =
  { changes: readonly Change[]; stored: StoredState; of: PastResize } | { refusal: string };

/** Takes back the latest change that has not been taken back yet. A workload may have several, such as one of its replicas. */
export function planUndo(stored: StoredState, resources: Resources, now: number): Undoing {
  const overlaps = (a: PastResize, b: PastResize) =>
    a.changes.some((one) => b.changes.some((other) => slotKey(one) === slotKey(other)));
  const latest = stored.resizes.filter(
    (resize, index) => stored.resizes.findIndex((other) => overlaps(other, resize)) === index,
  );
  const last = latest.find(({ undoes }) => undoes !== 'undo');
  if (!last)
    return {
      refusal:
        latest.length > 0
          ? 'its last change has been undone already'
          : 'no earlier values are stored on it, and a resize in place stores none',
    };
  const what = `its last change (${describeChanges(last.changes)})`;
  if (last.undoes) return { refusal: `${what} was a rollback, so the values before it are ones that failed` };
  if (!stands(last, resources, stored)) return { refusal: `someone has changed the values since ${what}` };

  const changes = last.changes.map(reversed);
  const undone: PastResize = { at: now, counts: {}, changes, template: last.template, undoes: 'undo' };
  const resizes = [undone, ...stored.resizes.filter((resize) => !overlaps(resize, last))];
  return { changes, of: last, stored: edited({ ...stored, resizes }, now) };
}

/** Lifts every bound and every hold. OOM kills stay, since they happened. */
export function planResume(stored: StoredState, now: number): StoredState {
  const writes = new Map(
    [...stored.writes].map(([key, record]) => [key, { ...record, reverts: [], holds: 0 }]),
  );
  return edited({ ...stored, writes, bounds: [] }, now);
}

/** The person's clock may be behind the nanny's. */
const edited = (stored: StoredState, now: number): StoredState => ({
  ...stored,
  savedAt: stored.savedAt + 1,
  editedAt: Math.max(now, (stored.editedAt ?? 0) + 1),
});

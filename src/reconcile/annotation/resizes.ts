// The key `resizes`, which is all that earlier releases know of revisions. It is read if `revisions` is
// absent, and is still written, so that the older nanny of a rolling upgrade can carry a trial on.
import * as v from 'valibot';
import {
  changesOf,
  changesOnTrial,
  isOpen,
  overlaps,
  type Revision,
} from '../../planner/history/revision.ts';
import { type Change, isReplicas, type Size, sizeBefore, slotKey } from '../../sizing/resources.ts';
import { changes, count, counts, formatChanges, hash, time } from './fields.ts';

export const RESIZE = v.object({
  at: time,
  counts,
  changes: v.pipe(changes, v.minLength(1)),
  template: hash,
  undoes: v.optional(v.picklist(['rollback', 'undo'])),
  before: v.optional(
    v.object({ unready: count, missing: count, unscheduled: count, failing: v.optional(v.boolean()) }),
  ),
  trial: v.optional(changes),
  fromLastGood: v.optional(changes),
});

type Resize = v.InferOutput<typeof RESIZE>;

/** `admitted` is what a webhook changed in any write, each from the value that was asked for. */
export function revisionOf(resize: Resize, admitted: readonly Change[]): Revision {
  const { at, undoes, before, trial, fromLastGood = resize.changes } = resize;
  const fromGood = (trial ?? (undoes ? [] : fromLastGood)).filter(({ from, to }) => from !== to);
  const size: Size = new Map([...fromGood, ...resize.changes].map((change) => [slotKey(change), change.to]));
  return {
    at,
    strategy: resize.changes.some(isReplicas) ? 'Scale' : 'Template',
    reason: undoes === 'undo' ? 'Undo' : undoes ? 'Rollback' : 'ClusterSize',
    counts: resize.counts,
    size,
    admitted: new Map(
      admitted.filter((one) => size.get(slotKey(one)) === one.from).map((one) => [slotKey(one), one.to]),
    ),
    previous: sizeBefore(resize.changes),
    lastGood: before && sizeBefore(fromGood),
    before: before && {
      unready: before.unready,
      missing: before.missing,
      unscheduled: before.unscheduled,
      unhealthy: before.failing ? before.unready : 0,
      running: true,
    },
    templateHashes: [resize.template],
    formulas: new Map(),
    // A rollback has no trial of its own there, but may have left a pod to evict.
    status: { phase: before && (trial || undoes === 'rollback') ? 'Progressing' : 'Complete', since: at },
  };
}

/** The last write of each nanny to the workload itself. */
export function formatResizes(revisions: readonly Revision[]): object[] {
  const written = revisions.filter(({ strategy, previous }) => strategy !== 'InPlace' && previous.size > 0);
  return written
    .filter((one, index) => written.findIndex((other) => overlaps(other, one)) === index)
    .map((revision) => {
      const { at, counts, reason, before, lastGood, templateHashes, status } = revision;
      const fromGood = formatChanges(changesOnTrial(revision));
      const onTrial = isOpen(revision) || status.phase === 'Failed';
      return {
        at,
        counts,
        changes: formatChanges(changesOf(revision)),
        template: templateHashes.at(-1),
        undoes: reason === 'Rollback' || reason === 'Undo' ? reason.toLowerCase() : undefined,
        before:
          before?.running && lastGood
            ? {
                unready: before.unready,
                missing: before.missing,
                unscheduled: before.unscheduled,
                failing: false,
              }
            : undefined,
        trial: onTrial && before?.running ? fromGood : undefined,
        fromLastGood: onTrial ? undefined : fromGood,
      };
    });
}

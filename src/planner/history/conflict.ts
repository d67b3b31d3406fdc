// When to stop correcting another writer that keeps undoing the nanny's resizes.
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';

const REVERTS_IN_A_CONFLICT = 3;

/** What is remembered of a resize in order to notice that it was undone. Times are on the wall clock. */
export interface WriteRecord {
  at: number;
  /** A fingerprint of the managed values. */
  wrote: string;
  /** When the latest reverts were corrected, oldest first. */
  reverts: number[];
  /** How many times in a row the nanny has held off. */
  holds: number;
  /** A fingerprint of which nodes the writer counts. */
  counting?: string | undefined;
}

/** When it is fine to correct a revert that happened at `revertedAt`; `undefined` if there is no need to wait. */
export function holdUntil(last: WriteRecord, revertedAt: number): number | undefined {
  const recent = last.reverts.filter((at) => revertedAt - at < HOUR_MS).length;
  // Long holds spread reverts over more than an hour, so a conflict lasts until a correction stands that long.
  const ongoing = recent + 1 >= REVERTS_IN_A_CONFLICT || (last.holds > 0 && recent > 0);
  return ongoing ? revertedAt + Math.min(MINUTE_MS * 2 ** last.holds, HOUR_MS) : undefined;
}

/** The record to keep with a resize; `revertedAt` is given if the resize corrects a revert. */
export function recordWrite(
  last: WriteRecord | undefined,
  write: { at: number; wrote: string; revertedAt: number | undefined },
): WriteRecord {
  const { at, wrote, revertedAt } = write;
  if (!last) return { at, wrote, reverts: [], holds: 0 };
  if (revertedAt === undefined) return { at, wrote, reverts: last.reverts, holds: last.holds };
  return {
    at,
    wrote,
    reverts: [...last.reverts, at].slice(1 - REVERTS_IN_A_CONFLICT),
    holds: holdUntil(last, revertedAt) === undefined ? 0 : last.holds + 1,
  };
}

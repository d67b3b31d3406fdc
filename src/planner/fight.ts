import type { Change } from '../sizing/resources.ts';
import type { PodView } from './observation.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const REVERTS_IN_A_FIGHT = 3;

/** What is remembered of a resize in order to notice that it was undone. Times are on the wall clock. */
export interface WriteRecord {
  at: number;
  /** A fingerprint of the managed values as the server stored them. */
  wrote: string;
  /** When the latest reverts were corrected, oldest first. */
  reverts: number[];
  /** How many times in a row the nanny has held off. */
  holds: number;
  /** A fingerprint of which nodes the writer counts. */
  counting?: string | undefined;
  /** The values that admission changed, each from what was asked for to what was stored. */
  admitted?: readonly Change[] | undefined;
}

/** When it is fine to correct a revert that happened at `revertedAt`; `undefined` if this is no fight. */
export function holdUntil(last: WriteRecord, revertedAt: number): number | undefined {
  const recent = last.reverts.filter((at) => revertedAt - at < HOUR_MS).length;
  // Long holds spread reverts over more than an hour, so a fight lasts until a correction stands that long.
  const fighting = recent + 1 >= REVERTS_IN_A_FIGHT || (last.holds > 0 && recent > 0);
  return fighting ? revertedAt + Math.min(MINUTE_MS * 2 ** last.holds, HOUR_MS) : undefined;
}

/**
 * Whether giving this size to a pod that someone else has resized is a move in a fight. If this nanny no longer
 * wants what it last wrote, then another nanny may just have followed the cluster sooner.
 */
export const correctsRival = ({ writer }: PodView, last: WriteRecord, fingerprint: string): boolean =>
  !writer?.isNanny || last.wrote === fingerprint;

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
    reverts: [...last.reverts, at].slice(1 - REVERTS_IN_A_FIGHT),
    holds: holdUntil(last, revertedAt) === undefined ? 0 : last.holds + 1,
  };
}

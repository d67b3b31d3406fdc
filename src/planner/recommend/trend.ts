// Where the count has been, and where it is going.
import { countRange } from '../../sizing/line.ts';
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import type { Learnt } from '../history/learnt.ts';
import type { Lately } from '../model/state.ts';
import type { Study } from './study.ts';

/** Use falls later than the count, so a sample is put down to the highest count of this long. */
const LAG_MS = 2 * HOUR_MS;
/** It rises later too. */
const SETTLING_MS = 10 * MINUTE_MS;
/** Counts that are this close are as good as the same. */
const NEAR = 0.9;
/** A size for a higher count is kept for this long after the count has fallen. */
const HOLD_MS = 30 * MINUTE_MS;
/** If it comes back within this long, the size is kept for this long the next time. */
const REBOUND_MS = 4 * HOUR_MS;
/** Growth by this much within this long is expected to go on: to twice the count, or towards the high of earlier days. */
const SURGE = { withinMs: 15 * MINUTE_MS, rise: 1.15, lead: 2, leadToUsualHigh: 4 };
const CREEP = { anyDay: 1.08, daily: 1.5 };

/** The counts that have been in force since a time. */
function countsSince({ counts }: Lately, since: number): Lately['counts'] {
  return counts.slice(
    Math.max(
      0,
      counts.findLastIndex(({ at }) => at <= since),
    ),
  );
}

const highest = (counts: Lately['counts']) => counts.reduce((most, { count }) => Math.max(most, count), 0);

export function afterCount(study: Study, now: number): Study {
  const { count, learnt } = study;
  const kept = countsSince(study.lately, now - LAG_MS);
  const last = kept.at(-1);
  // Nodes that join within a minute are one change.
  const counts =
    last?.count === count
      ? kept
      : last && kept.length > 1 && now - last.at < MINUTE_MS
        ? kept.with(-1, { at: last.at, count })
        : [...kept, { at: now, count }];
  const lately = { ...study.lately, counts };
  const expected = expectedAfter({ ...study, lately }, now);
  return { ...study, lately, learnt: { ...learnt, expected } };
}

function expectedAfter(study: Study, now: number): Learnt['expected'] {
  const [ahead, held] = [countAhead(study, now), study.learnt.expected];
  const isRising =
    NEAR * study.count > (countsSince(study.lately, now - SURGE.withinMs)[0]?.count ?? study.count);
  if (isRising || ahead >= NEAR * held.count) {
    const cameBack = NEAR * ahead > held.count && now - (held.fellAt ?? 0) < REBOUND_MS;
    return { ...held, count: Math.max(ahead, held.count), at: now, rebounds: cameBack || held.rebounds };
  }
  if (now >= held.at && now - held.at < (held.rebounds ? REBOUND_MS : HOLD_MS)) return held;
  return {
    count: Math.max(ahead, highest(countsSince(study.lately, now - HOLD_MS / 2))),
    at: now,
    fellAt: now,
  };
}

/** A cluster that grows minute after minute is sized for where it is heading, which saves a restart at each step. */
function countAhead({ count, learnt, lately }: Study, now: number): number {
  const recent = countsSince(lately, now - SURGE.withinMs);
  const from = recent[0]?.count ?? count;
  const rises = recent.filter((one, index) => one.count > (recent[index - 1]?.count ?? one.count)).length;
  if (rises < 2 || count < SURGE.rise * from || count < highest(recent)) return count;
  if (count <= learnt.expected.count) return count;
  const [, usualHigh] = countRange(learnt.days.slice(1).flatMap(({ peaks }) => peaks));
  return Math.ceil(
    SURGE.rise * usualHigh > count
      ? Math.min(Math.max(usualHigh, SURGE.rise * count), SURGE.leadToUsualHigh * count)
      : SURGE.lead * count,
  );
}

/** The count to grow for. One that creeps up gets some room, and more where it has gone higher on each of the last two days. */
export function countToGrowFor({ count, learnt: { days, expected }, lately: { counts } }: Study): number {
  if (counts.length <= 2) return expected.count;
  const dailyHigh = Math.min(...[days[1], days[2]].map((day) => day?.peaks.at(-1)?.count ?? 0));
  const isRising = NEAR * count > (counts[0]?.count ?? count);
  return Math.max(
    expected.count,
    CREEP.anyDay * count,
    isRising ? Math.min(dailyHigh, CREEP.daily * count) : 0,
  );
}

/** The count that use has had the time to catch up with. */
export const settledCount = ({ lately }: Study, now: number): number =>
  Math.min(...countsSince(lately, now - SETTLING_MS).map(({ count }) => count));

/** The count that a sample speaks of, and whether use has had the time to match it. */
export function countOfSample(study: Study, now: number): { count: number; isSettled: boolean } {
  const count = highest(study.lately.counts);
  return { count, isSettled: settledCount(study, now) >= NEAR * count };
}

// The count to size for: where the count has been, and where it may go before the next resize is allowed.
import { DAY_MS, MINUTE_MS } from '../util/time.ts';
import { countRange } from './line.ts';
import type { Day, Evidence, ExpectedCount, Knowledge, RecentSamples, Subject } from './model.ts';
import { COUNT, SETTLING_MS } from './tuning.ts';

type Counts = RecentSamples['counts'];

/** The counts that have been in force since a time. */
function countsSince(counts: Counts, since: number): Counts {
  const first = counts.findLastIndex(({ at }) => at <= since);
  return first > 0 ? counts.slice(first) : counts;
}

const highest = (counts: Counts) => counts.reduce((most, { count }) => Math.max(most, count), 0);
const highOf = (day: Day | undefined) => day?.peaks.at(-1)?.count ?? 0;

export function withCount(knowledge: Knowledge, subject: Subject): Knowledge {
  const { evidence, recent } = knowledge;
  const { count, now } = subject;
  const kept = countsSince(recent.counts, now - COUNT.lagMs);
  const last = kept.at(-1);
  // Nodes that join within a minute are one change.
  const counts =
    last?.count === count
      ? kept
      : last && kept.length > 1 && now - last.at < MINUTE_MS
        ? kept.with(-1, { at: last.at, count })
        : [...kept, { at: now, count }];
  return {
    evidence: { ...evidence, expected: expectedAfter(evidence, counts, subject) },
    recent: counts === recent.counts ? recent : { ...recent, counts },
  };
}

function expectedAfter(evidence: Evidence, counts: Counts, { count, now }: Subject): ExpectedCount {
  const { expected } = evidence;
  const latest = countsSince(counts, now - COUNT.holdMs / 2);
  const isRising = count > COUNT.near * (latest[0]?.count ?? count);
  const ahead = isRising && count > expected.count ? countAhead(evidence, latest, count) : count;
  // A count that came back within this long of its fall is given that long the next time.
  const reboundMs = 2 * COUNT.lagMs;
  if (isRising || COUNT.near * ahead >= expected.count) {
    const cameBack = ahead > COUNT.near * expected.count && now - (expected.fellAt ?? 0) < reboundMs;
    const rebounds = cameBack || expected.rebounds;
    return { count: Math.max(ahead, expected.count), at: now, fellAt: expected.fellAt, rebounds };
  }
  const isHeld = now >= expected.at && now - expected.at < (expected.rebounds ? reboundMs : COUNT.holdMs);
  return isHeld ? expected : { count: highest(latest), at: now, fellAt: now, rebounds: undefined };
}

/** A cluster that grows minute after minute is sized for where it is heading, which saves a restart at each step. */
function countAhead({ days }: Evidence, latest: Counts, count: number): number {
  const rises = latest.filter((one, index) => one.count > (latest[index - 1]?.count ?? one.count)).length;
  if (rises < 2 || count < highest(latest)) return count;
  const earlierHigh = Math.max(0, ...days.slice(1).map(highOf));
  return Math.ceil(
    COUNT.near * earlierHigh > count
      ? Math.min(Math.max(earlierHigh, COUNT.near * count), COUNT.lead ** 2 * count)
      : COUNT.lead * count,
  );
}

export interface Forecast {
  /** A size must be enough for the first, shrinks to the second, and grows to the third. */
  certain: number;
  expected: number;
  ahead: number;
}

/** `lockedForMs` is how long a size may have to stand, as between two maintenance windows. */
export function forecastOf(
  { evidence, recent }: Knowledge,
  { count }: Subject,
  lockedForMs: number,
): Forecast {
  const { days, expected } = evidence;
  const certain = lockedForMs > 0 ? Math.max(count, highUntil(evidence, lockedForMs)) : count;
  // With no samples, use cannot be told for any count but the present one.
  if (days.length === 0) return { certain, expected: certain, ahead: certain };
  const isRising = count > COUNT.near * (recent.counts[0]?.count ?? count);
  const dailyHigh = isRising ? Math.min(highOf(days[1]), highOf(days[2]), COUNT.spreadForSlope * count) : 0;
  // A count that creeps up gets some room, and more where it has gone higher on each of the last two days.
  const creeping = recent.counts.length > 2 ? Math.max(Math.sqrt(COUNT.near) * count, dailyHigh) : 0;
  return {
    certain,
    expected: Math.max(certain, expected.count),
    ahead: Math.max(certain, expected.count, creeping),
  };
}

/** The week's highest count, and as much more as the highs have been rising by. */
function highUntil({ days, kill }: Evidence, lengthMs: number): number {
  const [, high] = countRange([...days.flatMap(({ peaks }) => peaks), ...(kill ? [kill.floor] : [])]);
  const [oldest, ...later] = days.slice(1).map(highOf).toReversed();
  const hasOnlyRisen = later.every((one, index) => one > (later[index - 1] ?? oldest ?? 0));
  const riseADay =
    hasOnlyRisen && later.length > 1 ? ((later.at(-1) ?? 0) - (oldest ?? 0)) / later.length : 0;
  return Math.ceil(Math.min(high + (riseADay * lengthMs) / DAY_MS, COUNT.lead * high));
}

/** The count that a sample speaks of, and whether use has had the time to match it. */
export function countOfSample({ counts }: RecentSamples, now: number): { count: number; isSettled: boolean } {
  const count = highest(counts);
  const isSettled = countsSince(counts, now - SETTLING_MS).every((one) => COUNT.near * one.count >= count);
  return { count, isSettled };
}

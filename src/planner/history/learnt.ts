// What has been learnt of one resource of one container. Amounts are in whole mebibytes or millicores.
import type { Line, Point } from '../../sizing/line.ts';
import type { Unit } from '../../sizing/policy.ts';

export interface Learnt {
  /** What its counts are of. */
  unit: Unit;
  /** The clock of the evidence, which stands still while there are no samples. Each field named `hour` is read from it. */
  hours: number;
  /** When the present hour began, on the wall clock. Absent until the first sample. */
  hourAt?: number | undefined;
  /** The present day first. */
  days: readonly Day[];
  /** How use follows the count, once the counts have varied enough to tell. */
  shape?: Line | undefined;
  /** The count that is being sized for, when that was last called for, when it last fell, and whether it then soon rose again. */
  expected: { count: number; at: number; fellAt?: number | undefined; rebounds?: boolean | undefined };
  kill?: Kill | undefined;
  /** The limit at a time when it was known to be enough. Use alone takes the size only so far beyond it. */
  anchor?: Point | undefined;
  climb?: Climb | undefined;
  suspicion?: { of: 'leak' | 'filling'; hour: number } | undefined;
}

export interface Day {
  low: Point;
  /** By ascending count. */
  peaks: readonly Point[];
}

/** The last OOM kill, and what was made of it. */
export interface Kill {
  at: number;
  hour: number;
  /** The limit that it was killed at, or 0 if it had none. */
  limit: number;
  /** The limit to give it instead, at the count of the time. */
  floor: Point;
  /** How many steps have been taken with no sign that the container had reached its limit. */
  doubts: number;
  /** Whether a sample has since shown how much it needed. */
  explained: boolean;
}

/** A run of hours in which the lowest use has risen while the count stood still. */
export interface Climb {
  /** The count at its start, and the highest of those lows. */
  top: Point;
  steps: number;
  firstHour: number;
  lastHour: number;
}

/** By `formulaKey`. */
export type Lessons = ReadonlyMap<string, Learnt>;

export const NO_LESSONS: Lessons = new Map();

const highestIn = ({ days }: Learnt) =>
  Math.max(0, ...days.flatMap(({ peaks }) => peaks.map(({ amount }) => amount)));

/** The copy with more evidence wins, or else the more cautious one, so that two replicas agree. No kill is lost. */
export function mergeLessons(ours: Lessons, found: Lessons): Lessons {
  if (found.size === 0) return ours;
  const merged = new Map(ours);
  for (const [key, other] of found) {
    const own = merged.get(key) ?? other;
    if (own.unit !== other.unit) continue;
    const longer = (other.hours - own.hours || highestIn(other) - highestIn(own)) > 0 ? other : own;
    const { kill } = longer === own ? other : own;
    // An older one is absent because it has lapsed.
    const isNews = kill && kill.hour >= longer.hours - 1 && kill.at > (longer.kill?.at ?? 0);
    merged.set(key, isNews ? { ...longer, kill } : longer);
  }
  return merged;
}

/** Lessons ride along with every other write, and are worth one of their own once an hour. */
export const lacksLessons = (stored: Lessons, ours: Lessons): boolean =>
  ours.entries().some(([key, { hours, unit }]) => {
    const other = stored.get(key);
    return hours > (other?.unit === unit ? other.hours : 0);
  });

// The key `learnt`. A resource takes less than 1 kB, so points are lists of numbers: a count, then an amount.
import * as v from 'valibot';
import type { Learnt } from '../../planner/history/learnt.ts';
import type { Point } from '../../sizing/line.ts';
import { UNITS } from '../../sizing/policy.ts';
import { count } from './fields.ts';

/** A pebibyte, or a million cores. */
const number = v.pipe(v.number(), v.minValue(0), v.maxValue(2 ** 30));
const point = v.pipe(
  v.strictTuple([number, number]),
  v.transform(([count, amount]): Point => ({ count, amount })),
);
const sample = v.pipe(
  point,
  v.check(({ amount }) => amount >= 1),
);
const day = v.pipe(
  v.tupleWithRest([sample], sample),
  v.maxLength(16),
  v.transform(([low, ...peaks]) => ({ low, peaks })),
);

export const LEARNT = v.tuple([
  v.string(),
  v.object({
    unit: v.picklist(UNITS),
    hours: count,
    hourAt: v.optional(count),
    days: v.pipe(v.array(day), v.maxLength(32)),
    shape: v.optional(
      v.pipe(
        v.strictTuple([number, number]),
        v.check(([base, perUnit]) => base + perUnit > 1e-9),
        v.transform(([base, perUnit]) => ({ base, perUnit })),
      ),
    ),
    expected: v.object({
      count: number,
      at: count,
      fellAt: v.optional(count),
      rebounds: v.optional(v.boolean()),
    }),
    kill: v.optional(
      v.object({
        at: count,
        hour: count,
        limit: number,
        floor: point,
        doubts: count,
        explained: v.boolean(),
      }),
    ),
    anchor: v.optional(point),
    climb: v.optional(v.object({ top: point, steps: count, firstHour: count, lastHour: count })),
    suspicion: v.optional(v.object({ of: v.picklist(['leak', 'filling']), hour: count })),
  }),
]);

const pair = ({ count, amount }: Point) => [count, amount];

export const formatLearnt = ({ days, shape, kill, anchor, climb, ...rest }: Learnt): object => ({
  ...rest,
  days: days.map(({ low, peaks }) => [low, ...peaks].map(pair)),
  shape: shape && [shape.base, shape.perUnit].map((part) => Number(part.toPrecision(4))),
  kill: kill && { ...kill, floor: pair(kill.floor) },
  anchor: anchor && pair(anchor),
  climb: climb && { ...climb, top: pair(climb.top) },
});

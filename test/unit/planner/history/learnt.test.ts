import { expect, test } from 'vitest';
import { mergeLearnt } from '../../../../src/planner/history/learnt.ts';

function copyWith(hours, ...pairs) {
  const peaks = pairs.map(([count, amount]) => ({ count, amount }));
  return new Map([['main memory', { unit: 'nodes', hours, days: [{ usual: peaks[0], peaks }] }]]);
}

test.each([
  ['more hours', copyWith(3, [60, 100]), copyWith(2, [60, 900])],
  ['a higher peak', copyWith(2, [110, 900]), copyWith(2, [60, 800])],
  ['the same peak at a lower count', copyWith(2, [60, 900], [110, 900]), copyWith(2, [110, 900])],
  ['a higher peak at a lower count', copyWith(2, [60, 500], [110, 900]), copyWith(2, [60, 400], [110, 900])],
])('two replicas both take the copy with %s', (_, better, worse) => {
  expect(mergeLearnt(worse, better)).toEqual(better);
  expect(mergeLearnt(better, worse)).toEqual(better);
});

// What the parts of learning hand to one another.
import { sizeAt } from '../../sizing/formula.ts';
import { covering, type Line, type Point } from '../../sizing/line.ts';
import type { Counts, Rule } from '../../sizing/policy.ts';
import { inGrains, ofGrains } from '../../sizing/quantity.ts';
import { formatValue, type Resources, slotKey } from '../../sizing/resources.ts';
import { memoize } from '../../util/memoize.ts';
import type { Day, Learnt } from '../history/learnt.ts';
import type { Lately } from '../model/state.ts';

/** One resource of one container, in one poll. */
export interface Study {
  rule: Rule;
  count: number;
  /** How use is taken to follow the count. Only its proportions matter. */
  shape: Line;
  learnt: Learnt;
  lately: Lately;
}

export const [HOURS_A_DAY, DAYS_KEPT] = [24, 7];

export const knowing = (study: Study, changes: Partial<Learnt>): Study => ({
  ...study,
  learnt: { ...study.learnt, ...changes },
});

export const peaksOf = memoize((days: readonly Day[]): readonly Point[] =>
  days.flatMap(({ peaks }) => peaks),
);

/** The line over every peak that is remembered. */
export const peakLine = ({ shape, learnt }: Study): Line => covering(shape, peaksOf(learnt.days));

const NOTHING: Resources = new Map();

/** The line from the formula's base through its present value, whatever its bounds. */
export function formulaShape(rule: Rule, counts: Counts, count: number): Line {
  const request = rule.request && { ...rule.request, min: undefined, max: undefined };
  const { requests = 0n } = sizeAt({ ...rule, request, limit: { kind: 'none' } }, counts, NOTHING);
  const [base, value] = [inGrains(request?.base ?? 0n, rule.resource), inGrains(requests, rule.resource)];
  return value > base && count > 0 ? { base, perUnit: (value - base) / count } : { base: 1, perUnit: 0 };
}

/** The rule's limit among these resources, or 0 if there is none. */
export const limitIn = (resources: Resources, { container, resource }: Rule): number =>
  inGrains(resources.get(slotKey({ container, resource, field: 'limits' })) ?? 0n, resource);

export const spell = (amount: number, { resource }: Rule): string =>
  formatValue(ofGrains(amount, resource), resource);

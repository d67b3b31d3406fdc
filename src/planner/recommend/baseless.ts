// Estimates for a rule that learns with no formula. The size that the container has stands in for one.
import type { LearntSize } from '../../learning/size.ts';
import { FIRST_SHRINK, ROOMY } from '../../learning/tuning.ts';
import { faultOf } from '../../sizing/decide.ts';
import type { Estimate } from '../../sizing/estimate.ts';
import type { ResourceRule } from '../../sizing/policy.ts';
import { inGrains, larger, ONE, ofGrains, type Quantity, smaller } from '../../sizing/quantity.ts';
import { type Resources, type Slot, slotKey } from '../../sizing/resources.ts';
import { memoize } from '../../util/memoize.ts';
import type { Revision } from '../history/revision.ts';
import { type Constraints, type LearntEstimate, learntEstimates } from './learnt-estimates.ts';

/** What a container has now. */
export interface Present {
  stated: Resources;
  /** The limits that a LimitRange gives to its pods. */
  defaultLimits: Resources;
}

function inForce(rule: ResourceRule, { stated, defaultLimits }: Present) {
  const [request, limit] = [slotKey({ ...rule, field: 'requests' }), slotKey({ ...rule, field: 'limits' })];
  // A limit that is stated is the request too, unless there is one.
  return {
    requests: stated.get(request) ?? stated.get(limit) ?? 0n,
    limits: stated.get(limit) ?? defaultLimits.get(limit) ?? 0n,
  };
}

const asGuaranteed = memoize(
  (rule: ResourceRule): ResourceRule => ({ ...rule, limit: { kind: 'ratio', ratio: ONE } }),
);
const asUnlimited = memoize((rule: ResourceRule): ResourceRule => ({ ...rule, limit: { kind: 'keep' } }));

/** Where the policy says nothing of the limit, one that equals the request stays equal, and none is added. */
export function withPresentLimit(rule: ResourceRule, present: Present): ResourceRule {
  if (!rule.baseless || rule.baseless.addsLimit || rule.limit.kind !== 'learn') return rule;
  const { requests, limits } = inForce(rule, present);
  return limits === 0n ? asUnlimited(rule) : limits === requests ? asGuaranteed(rule) : rule;
}

/** `formulas` are the rule's own estimates, which have the stated values. */
export function baselessEstimates(
  rule: ResourceRule,
  learnt: LearntSize,
  formulas: readonly Estimate[],
  present: Present & { revisions: readonly Revision[]; now: number },
  constraints: Constraints,
): readonly LearntEstimate[] {
  const { resource } = rule;
  const values = inForce(rule, present);
  const managed = formulas.filter(({ field }) => field === 'requests' || rule.limit.kind !== 'keep');
  const asFormulas = managed.map((one) => {
    const value = values[one.field];
    return {
      ...one,
      wanted: value,
      range: { lowest: value, highest: value, raiseTo: value, lowerTo: value },
    };
  });
  const estimates = learntEstimates(rule, learnt, asFormulas, present.stated, constraints).map((one) => {
    // A maximum keeps a value from growing. It is no reason to cut one to less than the container needs.
    const needed = ofGrains(learnt[one.field === 'limits' ? 'limit' : 'request'].enough, resource);
    return atLeast(
      one,
      larger(smaller(values[one.field], needed), firstShrinkOf(one, values[one.field], present)),
    );
  });

  // A few samples can show that a container is short. They are no reason to restart one that is comfortable.
  const isShort =
    learnt.isForKill ||
    learnt.request.least > inGrains(values.requests, resource) ||
    (values.limits > 0n && learnt.peak > ROOMY * inGrains(values.limits, resource));
  const isDue =
    (isShort || learnt.confidence === 'high') && estimates.some((one) => faultOf(one, values[one.field]));
  return formulas.map((stays) => {
    const estimate = estimates.find(({ field }) => field === stays.field);
    // A limit is added only on the evidence of a whole day.
    const mayMove =
      estimate?.wanted &&
      (values[stays.field] > 0n || stays.field === 'requests' || learnt.confidence === 'high');
    const learning = estimate?.learning && { ...estimate.learning, formula: undefined };
    return isDue && estimate && mayMove
      ? { ...estimate, learning }
      : { ...stays, learning, cappedBy: estimate?.cappedBy, isLearnt: false };
  });
}

/** The least that a value may be until a first shrink of it has stood for a day. */
function firstShrinkOf(
  slot: Slot,
  value: Quantity,
  { revisions, now }: { revisions: readonly Revision[]; now: number },
): Quantity {
  const [key, limitKey] = [slotKey(slot), slotKey({ ...slot, field: 'limits' })];
  const shrinks = revisions.flatMap(({ at, previous, size, status, reason }) => {
    // A request that was not stated was as large as the limit.
    const before = previous.get(key) ?? (previous.has(key) ? previous.get(limitKey) : undefined) ?? 0n;
    const stands = status.phase !== 'Failed' && reason !== 'Rollback' && value < before;
    return stands && (size.get(key) ?? 0n) < before ? [{ at, before }] : [];
  });
  if (shrinks.some(({ at }) => now - at >= FIRST_SHRINK.standsMs)) return 0n;
  const first = shrinks.map(({ before }) => before).reduce(larger, value);
  return smaller(value, ofGrains(FIRST_SHRINK.leaves * inGrains(first, slot.resource), slot.resource));
}

function atLeast(estimate: LearntEstimate, floor: Quantity): LearntEstimate {
  const { range, wanted = 0n } = estimate;
  if (!range) return estimate;
  const { lowest, highest, raiseTo, lowerTo } = range;
  return {
    ...estimate,
    wanted: larger(wanted, floor),
    range: {
      lowest,
      highest: larger(highest, floor),
      raiseTo: larger(raiseTo, floor),
      lowerTo: larger(lowerTo, floor),
    },
  };
}

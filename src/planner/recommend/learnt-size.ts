// From what has been learnt to the values that are tolerated, and those that a resize goes to.
import type { Estimate, Range } from '../../sizing/estimate.ts';
import { sizeAt } from '../../sizing/formula.ts';
import { amountAt } from '../../sizing/line.ts';
import type { Formula, Rule } from '../../sizing/policy.ts';
import { asNumber, inGrains, larger, ofGrains, type Quantity } from '../../sizing/quantity.ts';
import { type Resources, slotKey } from '../../sizing/resources.ts';
import { DAY_MS, HOUR_MS } from '../../util/time.ts';
import { formulaKey } from '../history/fingerprint.ts';
import type { Observed, Recommendation } from '../model/stages.ts';
import { floorAt } from './oom.ts';
import { formulaShape, HOURS_A_DAY, peakLine, type Study, spell } from './study.ts';
import { countToGrowFor } from './trend.ts';

export interface LearntSize {
  study: Study;
  estimates: Recommendation['estimates'];
  /** The limit that is wanted, or 0. */
  limit: number;
  /** Completes "since ...". Absent where the formula decides. */
  lesson: string | undefined;
}

/** A size goes to the first of these times the peak, once it is below the second. */
const MARGIN = { wanted: 1.09, least: 1.02 };
/** A short history has yet to meet the rarer peaks, so both start higher by this much, and come down over these days. */
const EARLY = { margin: 0.12, days: 3 };
/** A resize may be a restart. The longer there has been none, the fewer times too large a size must be to come down. */
const EXCESS = [
  { restedMs: DAY_MS, times: 1.08 },
  { restedMs: 2 * HOUR_MS, times: 1.18 },
  { restedMs: Number.NEGATIVE_INFINITY, times: 1.35 },
];

const mapEnds = <T>(map: (end: keyof Range) => T): Record<keyof Range, T> => ({
  lowest: map('lowest'),
  highest: map('highest'),
  raiseTo: map('raiseTo'),
  lowerTo: map('lowerTo'),
});

export function learntSize(study: Study, observed: Observed, formulas: readonly Estimate[]): LearntSize {
  const { rule, count, learnt } = study;
  const own = formulas.filter((one) => formulaKey(one) === formulaKey(rule));
  const formula = own.find(({ field }) => field === 'requests')?.wanted ?? 0n;
  const { requests, taught, peak } = requestsFor(study, observed, inGrains(formula, rule.resource));
  const learning = {
    formula,
    peak: peak > 0 ? ofGrains(peak, rule.resource) : undefined,
    learnt: taught > 0 ? ofGrains(taught, rule.resource) : undefined,
  };
  const sizes = mapEnds((end) => sizeOf(rule, requests[end], observed.size));
  // Before there are samples, and where only growth is learnt, the formula is followed as it would be anyway.
  const followsFormula = rule.learn === 'up' || learnt.days.length === 0;
  const estimates = own.map((estimate) => {
    const { field, range: byFormula } = estimate;
    const status = field === 'requests' ? { learning } : {};
    if (!byFormula || taught === 0) return { ...estimate, ...status };
    const floor =
      followsFormula || (field === 'limits' && rule.limit.kind === 'formula') ? byFormula : undefined;
    const range = mapEnds((end) => larger(sizes[end][field] ?? 0n, floor?.[end] ?? 0n));
    if (!mayShrink(study)) range.lowest = larger(range.lowest, byFormula.lowest);
    const isTaught = range.lowerTo !== floor?.lowerTo;
    // A learnt value that is right does not move along with another resource.
    const actual = observed.size.get(slotKey(estimate)) ?? -1n;
    const stays = isTaught && actual >= range.lowest && actual <= range.highest;
    return {
      ...estimate,
      ...status,
      wanted: isTaught ? range.lowerTo : estimate.wanted,
      range: stays ? { ...range, raiseTo: actual, lowerTo: actual } : range,
      cappedBy: isTaught ? sizes.lowerTo.cappedBy[field] : estimate.cappedBy,
    };
  });

  const limit = estimates.find(({ field }) => field === 'limits')?.wanted ?? 0n;
  const leavesFormula = taught > 0 && ((learning.learnt ?? 0n) > formula || mayShrink(study));
  const lesson =
    floorAt(study, count) / ratioOf(rule) >= taught
      ? `it was OOM-killed at ${spell(learnt.kill?.limit ?? 0, rule)}`
      : `its use peaks at about ${spell(peak, rule)} at this count`;
  return {
    study,
    estimates,
    limit: inGrains(limit, rule.resource),
    lesson: leavesFormula ? lesson : undefined,
  };
}

const mayShrink = ({ rule, learnt }: Study) => rule.learn === 'both' && learnt.hours >= HOURS_A_DAY;

const ratioOf = ({ limit }: Rule) => (limit.kind === 'ratio' ? asNumber(limit.ratio) : 1);

function requestsFor(study: Study, { latest, counts = {}, now }: Observed, formula: number) {
  const { rule, count, learnt, lately } = study;
  const line = peakLine(study);
  // Memory may be held for long after the count has fallen.
  const use = now.wall - lately.sampledAt < HOUR_MS ? lately.use : 0;
  const peakAt = (at: number) => Math.max(amountAt(line, at), use);
  const doubt = 1 + EARLY.margin * Math.max(0, 1 - learnt.hours / (HOURS_A_DAY * EARLY.days));
  const taughtAt = (at: number, margin: number, share = 1) =>
    Math.max(peakAt(at) * margin * doubt, (share * floorAt(study, at)) / ratioOf(rule));
  const waitsForEvidence = rule.learn === 'both' && !mayShrink(study) && learnt.days.length > 0;
  const shape = waitsForEvidence ? formulaShape(rule, counts, count) : undefined;
  const formulaAt = (at: number) => (shape ? (formula * amountAt(shape, at)) / amountAt(shape, count) : 0);
  const sizeAt = (at: number) => Math.max(taughtAt(at, MARGIN.wanted), formulaAt(at));

  const expected = learnt.days.length > 0 ? learnt.expected.count : count;
  const lowerTo = sizeAt(expected);
  const raiseTo = sizeAt(learnt.days.length > 0 ? countToGrowFor(study) : count);
  const highest =
    lowerTo * (EXCESS.find(({ restedMs }) => now.wall - (latest?.at ?? 0) >= restedMs)?.times ?? 1);
  const lowest = taughtAt(count, MARGIN.least, 0.9);
  return {
    requests: { lowest, raiseTo, lowerTo, highest: Math.max(highest, raiseTo) },
    taught: taughtAt(count, MARGIN.wanted),
    peak: amountAt(line, count),
  };
}

/** The request and the limit that the rule gives for a learnt request, within its bounds. */
function sizeOf(rule: Rule, request: number, actual: Resources) {
  const amount = ofGrains(request, rule.resource);
  // As a term, and not as a base, it is reported when a maximum holds it down.
  const fixed = (bounds: Pick<Formula, 'min' | 'max'> | undefined, value: Quantity): Formula => ({
    base: 0n,
    terms: [{ unit: 'nodes', amount: value, per: 1 }],
    combine: 'sum',
    min: bounds?.min,
    max: bounds?.max,
  });
  const { limit } = rule;
  return sizeAt(
    {
      ...rule,
      request: fixed(rule.request, amount),
      limit:
        limit.kind === 'formula'
          ? { ...limit, formula: fixed({ max: limit.formula.max ?? rule.request?.max }, amount) }
          : limit,
    },
    { nodes: 1 },
    actual,
  );
}

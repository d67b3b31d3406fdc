// Counts the resizes of a growing cluster. Asking `decide` at each of 5,000 nodes for each of 1,000 targets would
// take minutes, so this does the same sums in plain numbers. A property test holds it to `decide`.
import { exponentialStep } from './estimate.ts';
import {
  type Counts,
  type Estimator,
  type Formula,
  formulasOf,
  LIMIT_HEADROOM,
  type Rule,
  slotsOf,
  type Target,
  type Term,
} from './policy.ts';
import { LARGEST, MILLI } from './quantity.ts';
import type { Slot } from './resources.ts';

export interface Growth {
  /** What each node adds to the counts. */
  eachNode: Required<Counts>;
  from: number;
  to: number;
}

/** A value by the count of nodes, in nanocores or thousandths of a byte. In those, what people write is whole. */
type Curve = (nodes: number) => number;
type Adjust = (count: number) => number;
type Side = 'raiseTo' | 'lowerTo';

/** What an estimator does with one value. */
interface Track extends Record<Side, Curve> {
  /** Where the value goes, if it is not tolerated. */
  verdict(value: number, nodes: number): Side | undefined;
}

/** How many resizes follow the first while a cluster grows node by node. */
export function countResizes(target: Target, { eachNode, from, to }: Growth): number {
  const tracks = slotsOf(target).flatMap(({ rule, field }) =>
    field === 'limits' && rule.limit.kind === 'none'
      ? []
      : trackOf(rule.estimator ?? target.estimator, (adjust, rounded) =>
          sizeCurve(rule, field, eachNode, adjust, rounded),
        ),
  );
  let [last, gap, side]: [number, number, Side] = [from, 1, 'raiseTo'];
  // Either search ends on the count at which this was last set.
  let nextSide: Side = side;
  const resizesAt = (nodes: number) => {
    for (const track of tracks) {
      const verdict = track.verdict(side === 'raiseTo' ? track.raiseTo(last) : track.lowerTo(last), nodes);
      if (!verdict) continue;
      nextSide = verdict;
      return true;
    }
    return false;
  };
  const canFall = target.rules.flatMap(formulasOf).some(({ terms }) => terms.some(falls));
  for (let resizes = 0; ; resizes++) {
    const next = canFall
      ? firstInTurn(resizesAt, last + 1, to)
      : firstNear(resizesAt, last + 1, to, last + gap);
    if (next === undefined) return resizes;
    gap = next - last;
    last = next;
    side = nextSide;
  }
}

const falls = (term: Term) =>
  'ladder' in term && term.ladder.some(([, amount], step) => amount < (term.ladder[step - 1]?.[1] ?? 0n));

function trackOf(
  estimator: Estimator,
  curve: (adjust: Adjust | undefined, rounded: boolean) => Curve,
): Track {
  if (estimator.kind === 'band') {
    const offset = (sign: number, percent: number) =>
      curve((count) => count + sign * Math.ceil((count * percent) / 100), true);
    const [raiseTo, lowerTo] = [
      offset(-1, estimator.recommendationOffset),
      offset(1, estimator.recommendationOffset),
    ];
    const ends = [
      offset(-1, estimator.acceptanceOffset),
      offset(1, estimator.acceptanceOffset),
      raiseTo,
      lowerTo,
    ];
    const verdict = (value: number, nodes: number) =>
      ends.every((end) => value < end(nodes))
        ? 'raiseTo'
        : ends.every((end) => value > end(nodes))
          ? 'lowerTo'
          : undefined;
    return { raiseTo, lowerTo, verdict };
  }
  const stepped =
    estimator.kind === 'exponential'
      ? (count: number) => exponentialStep(count, estimator.minClusterSize)
      : undefined;
  const wanted = curve(stepped, true);
  const [base, below, above] =
    estimator.kind === 'exact'
      ? [wanted, 100, 100]
      : [curve(stepped, false), 100 - estimator.threshold, 101 + estimator.threshold];
  const verdict = (value: number, nodes: number) => {
    const size = base(nodes);
    if (value * 100 < size * below) return 'raiseTo';
    return value * 100 >= size * above && value > wanted(nodes) ? 'lowerTo' : undefined;
  };
  return { raiseTo: wanted, lowerTo: wanted, verdict };
}

function sizeCurve(
  { request, limit, resource }: Rule,
  field: Slot['field'],
  eachNode: Growth['eachNode'],
  adjust: Adjust | undefined,
  rounded: boolean,
): Curve {
  const [unit, wholeUnits] = resource === 'cpu' ? [1n, 1e6] : [MILLI, 1e3];
  const grain = rounded ? wholeUnits : 1;
  const curveOf = (formula: Formula) => formulaCurve(formula, eachNode, adjust, unit, grain);
  const requested = request ? curveOf(request) : () => 0;
  if (limit.kind === 'formula') {
    const limited = curveOf(limit.formula);
    return field === 'limits' ? limited : (nodes) => Math.min(requested(nodes), limited(nodes));
  }
  if (limit.kind === 'learn' && field === 'limits') {
    const most = Math.ceil(Number((request?.max ?? LARGEST) / unit) / grain) * grain;
    return (nodes) => Math.min(LIMIT_HEADROOM * requested(nodes), most);
  }
  // In thousandths, since 1100 is exact as a number and 1.1 is not.
  const ratio = limit.kind === 'ratio' && field === 'limits' ? Number(limit.ratio) / 1e6 : 1000;
  return ratio === 1000 ? requested : (nodes) => Math.ceil((requested(nodes) * ratio) / 1000 / grain) * grain;
}

function formulaCurve(
  { base, terms, combine, min = 0n, max = LARGEST, atLeast }: Formula,
  eachNode: Growth['eachNode'],
  adjust: Adjust | undefined,
  unit: bigint,
  grain: number,
): Curve {
  const plain = (term: Term) => ({
    perNode: eachNode[term.unit],
    per: 'per' in term ? term.per : 0,
    amount: 'per' in term ? Number(term.amount / unit) : 0,
    steps:
      'per' in term ? [] : term.ladder.map(([from, amount]) => ({ from, amount: Number(amount / unit) })),
  });
  const amountOf = ({ perNode, per, amount, steps }: ReturnType<typeof plain>, nodes: number) => {
    const count = adjust ? adjust(nodes * perNode) : nodes * perNode;
    if (per > 0) return amount * Math.ceil(count / per);
    return (steps.findLast(({ from }) => from <= count) ?? steps[0])?.amount ?? 0;
  };
  const [parts, floor, sums] = [terms.map(plain), atLeast && plain(atLeast), combine === 'sum'];
  const [start, least, most] = [Number(base / unit), Number(min / unit), Number(max / unit)];
  return (nodes) => {
    let extra = 0;
    for (const part of parts)
      extra = sums ? extra + amountOf(part, nodes) : Math.max(extra, amountOf(part, nodes));
    const value = Math.max(
      Math.min(Math.max(start + extra, least), most),
      floor ? amountOf(floor, nodes) : 0,
    );
    return Math.ceil(value / grain) * grain;
  };
}

type Test = (count: number) => boolean;

function firstInTurn(holds: Test, from: number, to: number): number | undefined {
  for (let count = from; count <= to; count++) if (holds(count)) return count;
  return undefined;
}

/** For a test that goes on holding once it does. A good guess makes it two or three tries. */
function firstNear(holds: Test, from: number, to: number, guess: number): number | undefined {
  let failing = from - 1;
  let holding = to + 1;
  for (let count = guess, stride = 1; holding - failing > 1; stride *= 2) {
    if (count <= failing || count >= holding) count = Math.floor((failing + holding) / 2);
    if (holds(count)) holding = count;
    else failing = count;
    count += holding === count ? -stride : stride;
  }
  return holding > to ? undefined : holding;
}

// Counts the resizes of a growing cluster, for `plan`.
import { decide } from './decide.ts';
import { type Counts, formulasOf, type ResourceRule, type Target, type Term } from './policy.ts';
import { grainOf, LARGEST } from './quantity.ts';
import { applyChanges, type Resources } from './resources.ts';

export interface Growth {
  /** What each node adds to the counts. */
  eachNode: Counts;
  from: number;
  to: number;
}

/** How many resizes follow the first while a cluster grows node by node. */
export function countResizes(target: Target, { eachNode, from, to }: Growth): number {
  const countsAt = (nodes: number): Counts =>
    Object.fromEntries(Object.entries(eachNode).map(([unit, count]) => [unit, count * nodes]));
  const resizedAt = (nodes: number, size: Resources) => {
    const decision = decide(target, countsAt(nodes), size);
    return decision.kind === 'resize' ? applyChanges(size, decision.changes) : undefined;
  };
  const canFall = target.rules.flatMap(formulasOf).some(({ terms }) => terms.some(falls));
  // Asking at each of 5,000 nodes for each of 1,000 targets would take minutes.
  let last = Math.max(from, Math.min(to, resizesAtEveryNodeUntil(target, eachNode)));
  let size = resizedAt(last, new Map()) ?? new Map();
  for (let [resizes, gap] = [last - from, 1]; ; resizes++) {
    let resized = size;
    // Either search ends on the count at which this last held.
    const resizesAt = (nodes: number) => {
      const next = resizedAt(nodes, size);
      resized = next ?? resized;
      return next !== undefined;
    };
    const next = canFall
      ? firstInTurn(resizesAt, last + 1, to)
      : firstNear(resizesAt, last + 1, to, last + gap);
    if (next === undefined) return resizes;
    [gap, last, size] = [next - last, next, resized];
  }
}

const falls = (term: Term) =>
  'ladder' in term && term.ladder.some(([, amount], step) => amount < (term.ladder[step - 1]?.[1] ?? 0n));

/** A request that tolerates nothing, and gains a whole millicore or mebibyte with each node, moves at each until its `max`. */
function resizesAtEveryNodeUntil({ rules, estimator }: Target, eachNode: Counts): number {
  const isExact = ({ estimator: own = estimator }: ResourceRule) =>
    own.kind === 'exact' || (own.kind === 'linear' && own.threshold === 0);
  // Where a band is one of the estimators, the size depends on the way that it was reached.
  if (!rules.every(isExact)) return 0;
  const ends = rules.map(({ request, limit, resource }) => {
    const { base = 0n, terms = [], min = 0n, max = LARGEST, atLeast } = request ?? {};
    const [term, other] = terms;
    if (
      !term ||
      other ||
      !('per' in term) ||
      term.per !== 1 ||
      min > base ||
      atLeast ||
      limit.kind === 'formula'
    )
      return 0;
    const step = term.amount * BigInt(eachNode[term.unit] ?? 0);
    return step >= grainOf(resource) ? Number((max - base) / step) : 0;
  });
  return Math.max(0, ...ends);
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

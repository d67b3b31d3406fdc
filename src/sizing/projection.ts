import { decide, NO_HISTORY } from './decide.ts';
import { estimate } from './estimate.ts';
import { type Size, sizeAt } from './formula.ts';
import { type Counts, formulasOf, type Rule, type Target } from './policy.ts';
import type { Quantity } from './quantity.ts';
import { applyChanges, type Change, type Resources } from './resources.ts';

export interface ProjectedSize {
  container: string;
  resource: string;
  requests: Quantity | undefined;
  limits: Quantity | undefined;
  capped: boolean;
}

/** What each rule, in order, wants at these counts. */
export function projectSizes(target: Target, counts: Counts): ProjectedSize[] {
  const estimates = estimate(target, counts, new Map());
  return target.rules.map(({ container, resource }) => {
    const own = estimates.filter((slot) => slot.container === container && slot.resource === resource);
    const wanted = (field: string) => own.find((slot) => slot.field === field)?.wanted;
    return {
      container,
      resource,
      requests: wanted('requests'),
      limits: wanted('limits'),
      capped: own.some((slot) => slot.cappedBy),
    };
  });
}

/** How many resizes follow the first while a cluster grows node by node. */
export function countResizes(
  target: Target,
  countsAt: (nodes: number) => Counts,
  from: number,
  to: number,
): number {
  // Only a ladder can fall as a cluster grows.
  const canFall = target.rules
    .flatMap(formulasOf)
    .some(({ terms }) => terms.some((term) => 'ladder' in term));
  const followsEveryChange = target.rules.every(
    ({ estimator = target.estimator }) =>
      estimator.kind === 'exact' || (estimator.kind === 'linear' && estimator.threshold === 0 && !canFall),
  );
  if (followsEveryChange) return countChanges(target, countsAt, from, to);

  let actual: Resources = new Map();
  // Either search ends on the count at which this was last set.
  let changes: readonly Change[] = [];
  const resizesAt = (nodes: number) => {
    const decision = decide(target, countsAt(nodes), actual, NO_HISTORY);
    if (decision.kind === 'resize') changes = decision.changes;
    return decision.kind === 'resize';
  };
  let resizes = -1;
  for (let [last, gap] = [from - 1, 1]; ; resizes++) {
    const next = canFall
      ? firstInTurn(resizesAt, last + 1, to)
      : firstNear(resizesAt, last + 1, to, last + gap);
    if (next === undefined) return Math.max(resizes, 0);
    actual = applyChanges(actual, changes);
    [last, gap] = [next, next - last];
  }
}

/** With no tolerance there can be a resize at every node, and comparing sizes is far quicker than deciding. */
function countChanges(
  { rules }: Target,
  countsAt: (nodes: number) => Counts,
  from: number,
  to: number,
): number {
  const unset: Resources = new Map();
  const latest = new Map<Rule, { nodes: number; size: Size }>();
  const sizeOf = (rule: Rule, nodes: number) => {
    const known = latest.get(rule);
    const size = known?.nodes === nodes ? known.size : sizeAt(rule, countsAt(nodes), unset);
    latest.set(rule, { nodes, size });
    return size;
  };
  const changesAt = (nodes: number) =>
    rules.some((rule) => {
      const [before, after] = [sizeOf(rule, nodes - 1), sizeOf(rule, nodes)];
      return before.requests !== after.requests || before.limits !== after.limits;
    });
  let changes = 0;
  for (let nodes = from + 1; nodes <= to; nodes++) if (changesAt(nodes)) changes++;
  return changes;
}

type Test = (count: number) => boolean;

function firstInTurn(holds: Test, from: number, to: number): number | undefined {
  for (let count = from; count <= to; count++) if (holds(count)) return count;
  return undefined;
}

/** For a test that goes on holding once it does. A good guess makes it two or three tries. */
function firstNear(holds: Test, from: number, to: number, guess: number): number | undefined {
  let [failing, holding] = [from - 1, to + 1];
  for (let [count, stride] = [guess, 1]; holding - failing > 1; stride *= 2) {
    if (count <= failing || count >= holding) count = Math.floor((failing + holding) / 2);
    if (holds(count)) [holding, count] = [count, count - stride];
    else [failing, count] = [count, count + stride];
  }
  return holding > to ? undefined : holding;
}

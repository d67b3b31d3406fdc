import { decide, NO_HISTORY } from './decide.ts';
import { estimate } from './estimate.ts';
import { type Counts, formulasOf, type Target } from './policy.ts';
import type { Quantity } from './quantity.ts';
import { applyChanges, type Resources } from './resources.ts';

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
  let actual: Resources = new Map();
  const decideAt = (nodes: number) => decide(target, countsAt(nodes), actual, NO_HISTORY);
  let resizes = -1;
  // Only a ladder can fall as a cluster grows. Without one, a stretch that ends without a resize holds none.
  const growth = target.rules.flatMap(formulasOf).some(({ terms }) => terms.some((term) => 'ladder' in term))
    ? 1
    : 2;
  for (let nodes = from, stride = 1; nodes <= to; ) {
    const last = Math.min(nodes + stride - 1, to);
    const decision = decideAt(last);
    if (decision.kind !== 'resize') [nodes, stride] = [last + 1, stride * growth];
    else if (stride > 1) stride = 1;
    else {
      actual = applyChanges(actual, decision.changes);
      resizes++;
      nodes++;
    }
  }
  return Math.max(resizes, 0);
}

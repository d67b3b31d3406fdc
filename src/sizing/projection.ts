import { steppedCounts } from './estimate.ts';
import { sizeAt } from './formula.ts';
import type { Counts, Target } from './policy.ts';
import type { Quantity } from './quantity.ts';

export interface ProjectedSize {
  container: string;
  resource: string;
  requests: Quantity | undefined;
  limits: Quantity | undefined;
  capped: boolean;
}

/** What each rule, in order, wants at these counts. */
export function projectSizes(target: Target, counts: Counts): ProjectedSize[] {
  return target.rules.map((rule) => {
    const { requests, limits, cappedBy } = sizeAt(
      rule,
      steppedCounts(rule.estimator ?? target.estimator, counts),
      new Map(),
    );
    const capped = Boolean(cappedBy.requests ?? cappedBy.limits);
    return { container: rule.container, resource: rule.resource, requests, limits, capped };
  });
}

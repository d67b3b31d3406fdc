// The size that the policy's formulas want for the cluster as it was counted.
import { decide, decideBy } from '../../sizing/decide.ts';
import { type Estimate, estimate } from '../../sizing/estimate.ts';
import { meetsEmptyPool, type Target } from '../../sizing/policy.ts';
import { resizedTo } from '../../sizing/resources.ts';
import type { Proposal, Recommendation, RecommendView } from '../model/stages.ts';
import type { RecommendState } from '../model/state.ts';
import { held, type Verdict } from '../model/status.ts';

export function byFormula(target: Target, observed: RecommendView, state: RecommendState): Recommendation {
  const { counts, size } = observed;
  const estimates = counts ? estimate(target, counts, size) : [];
  return {
    estimates,
    wanted: proposalFor(target, observed, estimates),
    tolerates: (resources) => !counts || decide(target, counts, resources).kind === 'keep',
    state,
    conditions: [],
  };
}

export function proposalFor(
  target: Target,
  { census, size, latest }: RecommendView,
  estimates: readonly Estimate[],
): Proposal | Verdict {
  // Unknown is not zero.
  if ('failure' in census) return { kind: 'failed', stage: 'count', failure: census.failure };
  if (meetsEmptyPool(target, census.counts)) return held('empty-pool', []);
  const decision = decideBy(estimates, size);
  // Values are also right if a webhook has rounded them to the right ones.
  if (
    decision.kind === 'keep' ||
    (latest?.admitted.size && decideBy(estimates, resizedTo(size, latest.admitted)).kind === 'keep')
  )
    return { kind: 'kept' };
  return { reason: 'ClusterSize', changes: decision.changes, why: decision.reason };
}

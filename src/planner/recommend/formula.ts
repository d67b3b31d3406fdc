// The size that the policy's formulas want for the cluster as it was counted.
import { decide } from '../../sizing/decide.ts';
import { type Counts, meetsEmptyPool, type Target } from '../../sizing/policy.ts';
import { type Resources, resizedTo } from '../../sizing/resources.ts';
import type { Observed, Proposal } from '../model/stages.ts';
import { held, type Verdict } from '../model/status.ts';

/** A verdict, if there is nothing to propose. */
export function recommend(target: Target, { census, size, latest }: Observed): Proposal | Verdict {
  // Unknown is not zero.
  if ('failure' in census) return { kind: 'failed', stage: 'count', failure: census.failure };
  if (meetsEmptyPool(target, census.counts)) return held('empty-pool', []);
  const decision = decide(target, census.counts, size);
  // Values are also right if a webhook has rounded them to the right ones.
  if (
    decision.kind === 'keep' ||
    (latest?.admitted.size && tolerates(target, census.counts, resizedTo(size, latest.admitted)))
  )
    return { kind: 'kept' };
  return { reason: 'ClusterSize', changes: decision.changes, why: decision.reason };
}

export const tolerates = (target: Target, counts: Counts, resources: Resources): boolean =>
  decide(target, counts, resources).kind === 'keep';

import type { NodeQuestion } from '../kube/cluster-size.ts';
import { filtersNodes, type Policy, unitsOf } from '../sizing/policy.ts';

/** The cheapest way to get all that a policy needs to know about nodes, or about pods. */
export interface CensusPlan {
  nodes?: { gauge: boolean; tally: NodeQuestion | undefined };
  pods?: { gauge: boolean; containers: boolean };
}

export function planCensus({ nodes: filter, targets }: Policy, countFromGauges: boolean): CensusPlan {
  const units = new Set(targets.flatMap(unitsOf));
  const [cores, containers] = [units.has('cores'), units.has('containers')];
  const tallied = cores || filtersNodes(filter);
  const plan: CensusPlan = {};
  if (cores || units.has('nodes'))
    plan.nodes = { gauge: countFromGauges && !tallied, tally: tallied ? { ...filter, cores } : undefined };
  if (containers || units.has('pods')) plan.pods = { gauge: countFromGauges && !containers, containers };
  return plan;
}

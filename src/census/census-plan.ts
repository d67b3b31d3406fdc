import type { NodeQuestion } from '../kube/counting/node-survey.ts';
import { filterKey, filtersNodes, type Policy, type Unit, unitsOf } from '../sizing/policy.ts';

/** The cheapest way to get all that a policy needs to know about nodes, or about pods. */
export interface CensusPlan {
  nodes?: { gauge: boolean; tally: NodeQuestion | undefined };
  pods?: { gauge: boolean; containers: boolean };
}

export function planCensus({ targets }: Policy, countFromGauges: boolean): CensusPlan {
  const counting = (...units: Unit[]) =>
    targets.filter((target) => unitsOf(target).some((unit) => units.includes(unit)));
  const [cores, containers] = [counting('cores').length > 0, counting('containers').length > 0];
  const byKey = new Map(counting('nodes', 'cores').map(({ nodes }) => [filterKey(nodes), nodes]));
  // In a fixed order, so that a reload which only moves targets about keeps the watch.
  const filters = [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, filter]) => filter);
  const tallied = cores || filters.some(filtersNodes);

  const plan: CensusPlan = {};
  if (filters.length > 0)
    plan.nodes = { gauge: countFromGauges && !tallied, tally: tallied ? { filters, cores } : undefined };
  if (counting('pods', 'containers').length > 0)
    plan.pods = { gauge: countFromGauges && !containers, containers };
  return plan;
}

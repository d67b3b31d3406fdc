import { surveyNodes } from '../../src/kube/counting/node-survey.ts';
import { ALL_NODES } from '../../src/sizing/policy.ts';
import { node, rule } from './objects.ts';
import { range } from './wait.ts';

/** What cluster-proportional-autoscaler's public manifests grant. */
export const CPA_RULES = [
  rule('nodes', 'list watch'),
  rule('replicationcontrollers/scale', 'get update'),
  rule('deployments/scale replicasets/scale', 'get update', 'apps'),
  rule('configmaps', 'get create'),
];

/** The Node objects for the groups of a line of reference-replicas.jsonl. */
export const nodesOf = (groups) =>
  groups.flatMap(({ count, capacity, allocatable, ready, unschedulable, labels }, group) =>
    range(0, count).map((index) => {
      const made = node(`node-${group}-${index}`, { cpu: capacity, ready, labels, spec: { unschedulable } });
      return { ...made, status: { ...made.status, allocatable: { cpu: allocatable } } };
    }),
  );

/** The counts for a filter. A second filter keeps the survey from leaving any of the work to the server. */
export function countsOf(filter, nodes) {
  const { digest } = surveyNodes({ filters: [filter, { ...ALL_NODES, selector: 'other' }], cores: true });
  const shares = nodes.flatMap((one) => digest(one)?.[0] ?? []);
  return { nodes: shares.length, cores: Math.ceil(shares.reduce((sum, share) => sum + share, 0) / 1000) };
}

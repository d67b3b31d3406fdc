// A count of replicas in the words of cluster-proportional-autoscaler, which a policy uses too.
import * as v from 'valibot';
import { type Formula, ladderTerm, type ResourceRule, type Term, type Unit } from '../../sizing/policy.ts';
import { ONE, type Quantity } from '../../sizing/quantity.ts';
import { REPLICAS } from '../../sizing/resources.ts';
import { ConfigError } from '../problems.ts';
import { ladder, scalar, toggle } from '../values/shape.ts';
import { decimal, integer } from '../values/values.ts';

/** No formula gives more, whatever its own maximum says. */
export const MAX_REPLICAS = 100_000;

const count = integer(0, MAX_REPLICAS);
const perReplica = (what: string) => v.optional(scalar(decimal, `One replica for every so many ${what}`));

export const LINEAR_KEYS = {
  nodesPerReplica: perReplica('nodes'),
  coresPerReplica: perReplica('cores'),
  min: v.optional(scalar(count, 'The fewest replicas')),
  max: v.optional(scalar(integer(0, 2 ** 31 - 1), 'The most replicas; 0 is no maximum')),
  preventSinglePointFailure: toggle(
    'At least two replicas when more than one node counts, whatever max says',
  ),
  includeUnschedulableNodes: toggle(
    'If true, count nodes in any state. If false, count only those that are ready and schedulable',
  ),
};
export const LADDER_KEYS = {
  nodesToReplicas: ladder(count, 'Steps of [nodes, replicas]'),
  coresToReplicas: ladder(count, 'Steps of [cores, replicas]'),
  includeUnschedulableNodes: LINEAR_KEYS.includeUnschedulableNodes,
};

export type ReplicaParameters = v.InferOutput<
  v.ObjectSchema<typeof LINEAR_KEYS & typeof LADDER_KEYS, undefined>
>;

const replicas = (amount: number): Quantity => BigInt(amount) * ONE;
const TWO_FOR_TWO_NODES: Term = {
  unit: 'nodes',
  ladder: [
    [0, 0n],
    [2, replicas(2)],
  ],
};

/** Throws a `ConfigError` if the parameters make no sense together. */
export function replicaRule(parameters: ReplicaParameters): ResourceRule {
  const { nodesPerReplica, coresPerReplica, nodesToReplicas, coresToReplicas, min = 0, max = 0 } = parameters;
  const linear = (unit: Unit, per = 0): Term[] => (per > 0 ? [{ unit, amount: ONE, per }] : []);
  const steps = (unit: Unit, rungs: [number, number][] = []) =>
    ladderTerm(
      unit,
      rungs.map(([from, amount]) => [from, replicas(amount)]),
    );
  const proportional = [...linear('nodes', nodesPerReplica), ...linear('cores', coresPerReplica)];
  const terms = [...proportional, ...steps('nodes', nodesToReplicas), ...steps('cores', coresToReplicas)];
  if (terms.length === 0)
    throw new ConfigError(
      'has nothing to scale by; give nodesPerReplica or coresPerReplica, or a step in nodesToReplicas or coresToReplicas',
    );
  if (max > 0 && max < min) throw new ConfigError('has a max below its min; swap or mend them');

  const request: Formula = {
    base: 0n,
    terms,
    combine: 'largest',
    // Only a ladder may go down to no replicas.
    min: replicas(Math.max(min, Number(proportional.length > 0))),
    max: replicas(Math.min(max || MAX_REPLICAS, MAX_REPLICAS)),
    atLeast: parameters.preventSinglePointFailure ? TWO_FOR_TWO_NODES : undefined,
  };
  return { container: REPLICAS.container, resource: REPLICAS.resource, request, limit: { kind: 'keep' } };
}

import * as v from 'valibot';
import { NODE_STATES, type Policy, type Rule, type Target, UNITS } from '../sizing/policy.ts';
import { workloadId } from '../sizing/resources.ts';
import { labelSelector, qualifiedName, shortName, workload } from './names.ts';
import { ConfigError, type Warn } from './problems.ts';
import { resolveSettings, SETTINGS } from './settings.ts';
import { dictionary, mapping, scalar, toggle, validate } from './shape.ts';
import { limitRule, oneOf, quantity, type ValueType } from './values.ts';

const MAX_TARGETS = 1000;

const amount = (description: string) => v.optional(scalar(quantity, description));
const setting = <T>({ type, help }: { type: ValueType<T>; help: string }) => v.optional(scalar(type, help));
const list = <T>(item: ValueType<T>, description: string) =>
  v.optional(v.pipe(v.array(scalar(item), 'must be a list, such as [a, b]'), v.description(description)), []);

const RESOURCE = v.optional(
  mapping({
    base: amount('The request in an empty cluster'),
    perNode: amount('Added for each node'),
    perCore: amount('Added for each CPU core of the nodes'),
    perPod: amount('Added for each unfinished pod'),
    perContainer: amount('Added for each container of the unfinished pods'),
    min: amount('The least to request'),
    max: amount('The most to request'),
    limit: v.optional(scalar(limitRule, 'equal, keep, none, or a ratio to the request'), 'equal'),
  }),
);
const CONTAINER = mapping({ cpu: RESOURCE, memory: RESOURCE, 'ephemeral-storage': RESOURCE });

const TARGET = mapping({
  workload: scalar(workload, 'KIND/NAME of a Deployment, StatefulSet, DaemonSet or ReplicaSet'),
  namespace: v.optional(scalar(shortName, "By default the nanny's own")),
  containers: dictionary(shortName, CONTAINER, 'must map container names to their resources'),
  estimator: setting(SETTINGS.estimator),
  threshold: setting(SETTINGS.threshold),
  minClusterSize: setting(SETTINGS.minClusterSize),
  acceptanceOffset: setting(SETTINGS.acceptanceOffset),
  recommendationOffset: setting(SETTINGS.recommendationOffset),
  scaleUpDelay: setting(SETTINGS.scaleUpDelay),
  scaleDownDelay: setting(SETTINGS.scaleDownDelay),
  scaleDownWindow: setting(SETTINGS.scaleDownWindow),
  oomGuard: setting(SETTINGS.oomGuard),
  resizeMode: setting(SETTINGS.resizeMode),
  resizeGracePeriod: setting(SETTINGS.resizeGracePeriod),
  rolloutTimeout: setting(SETTINGS.rolloutTimeout),
  rollback: toggle(SETTINGS.rollback.help),
  paused: toggle('Write nothing to the workload or its pods'),
  dryRun: toggle('Decide and log, but change nothing'),
});

/** policy.schema.json is generated from this. */
export const POLICY_SCHEMA = mapping({
  apiVersion: scalar(oneOf(['pod-nanny/v1'])),
  kind: scalar(oneOf(['NannyPolicy'])),
  metadata: v.optional(v.pipe(v.unknown(), v.description('Accepted, and without effect'))),
  nodes: v.nullish(
    mapping({
      selector: v.optional(scalar(labelSelector, 'Count only nodes with these labels'), ''),
      skip: list(oneOf(NODE_STATES), 'Do not count nodes in these states'),
      skipTaints: list(qualifiedName, 'Do not count nodes with these taint keys'),
    }),
    {},
  ),
  targets: v.pipe(
    v.array(TARGET, 'must be a list of targets'),
    v.maxLength(MAX_TARGETS, `has more than ${MAX_TARGETS} entries; split it between nannies`),
  ),
});

export function readPolicyFile(document: unknown, defaultNamespace: string, warn: Warn): Policy {
  const { nodes, targets } = validate(POLICY_SCHEMA, document);
  const problems: string[] = [];
  const firstUse = new Map<string, string>();

  const translated = targets.map(
    (
      { workload, namespace = defaultNamespace, containers, paused = false, dryRun = false, ...settings },
      index,
    ): Target => {
      const path = `targets[${index}]`;
      const ref = { ...workload, namespace };
      const earlier = firstUse.get(workloadId(ref));
      if (earlier)
        problems.push(
          `${path}.workload: ${workloadId(ref)} is also ${earlier}; list all its containers in one target`,
        );
      else firstUse.set(workloadId(ref), path);

      if (containers.size === 0) problems.push(`${path}.containers: is empty; add a container`);
      const rules = [...containers].flatMap(([name, resources]) =>
        rulesOf(name, resources, (place, problem) =>
          problems.push(`${path}.containers.${name}${place}: ${problem}`),
        ),
      );
      return {
        workload: ref,
        nodes,
        rules,
        paused,
        dryRun,
        ...resolveSettings(settings, (warning) => warn(`${path}: ${warning}`)),
      };
    },
  );

  if (problems.length > 0) throw new ConfigError(problems);
  return { nodes, targets: translated };
}

function rulesOf(
  container: string,
  resources: v.InferOutput<typeof CONTAINER>,
  report: (place: string, problem: string) => void,
): Rule[] {
  if (Object.keys(resources).length === 0)
    report('', 'has nothing to manage; add cpu, memory or ephemeral-storage');

  return Object.entries(resources).flatMap(([resource, formula]): Rule[] => {
    if (!formula) return [];
    const { base, min, max, limit } = formula;
    const amounts = {
      nodes: formula.perNode,
      cores: formula.perCore,
      pods: formula.perPod,
      containers: formula.perContainer,
    };
    const terms = UNITS.map((unit) => ({ unit, amount: amounts[unit] ?? 0n, per: 1 })).filter(
      (term) => term.amount > 0n,
    );
    if (min !== undefined && max !== undefined && min > max)
      report(`.${resource}.min`, 'is above max; swap or mend them');
    if (base === undefined && min === undefined && terms.length === 0) {
      report(`.${resource}`, 'has no size; give it a base or an amount such as perNode');
    }
    return [{ container, resource, request: { base: base ?? 0n, terms, combine: 'sum', min, max }, limit }];
  });
}

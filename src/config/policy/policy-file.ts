import {
  type Formula,
  ladderTerm,
  NODE_STATES,
  type NodeFilter,
  type Policy,
  type Rule,
  type Target,
  type Term,
  UNITS,
  type Unit,
} from '../../sizing/policy.ts';
import { ONE } from '../../sizing/quantity.ts';
import { type WorkloadRef, workloadId } from '../../sizing/resources.ts';
import { replicaRule } from '../cpa/replicas.ts';
import { ConfigError, type Warn } from '../problems.ts';
import { resolveSettings } from '../values/settings.ts';
import { validate } from '../values/shape.ts';
import {
  type ContainerEntry,
  type FormulaEntry,
  type NodesEntry,
  POLICY_SCHEMA,
  type ResourceEntry,
  type TargetEntry,
} from './policy-schema.ts';

/** Takes note of a problem at a place below the present one. */
type Report = (place: string, problem: string) => void;

const below =
  (report: Report, prefix: string): Report =>
  (place, problem) =>
    report(prefix + place, problem);

export function readPolicyFile(document: unknown, defaultNamespace: string, warn: Warn): Policy {
  const { nodes, targets: entries } = validate(POLICY_SCHEMA, document);
  const problems: string[] = [];
  const firstUse = new Map<string, string>();

  const targets = entries.flatMap((entry, index) => {
    const path = `targets[${index}]`;
    const report: Report = (place, problem) => problems.push(`${path}${place}: ${problem}`);
    const workload = { ...entry.workload, namespace: entry.namespace ?? defaultNamespace };
    const earlier = firstUse.get(workloadId(workload));
    if (earlier)
      report(
        '.workload',
        `${workloadId(workload)} is also ${earlier}; list all its containers in one target`,
      );
    else firstUse.set(workloadId(workload), path);
    if (!entry.containers && !entry.replicas) report('.containers', 'is required, or else replicas');

    const parts = { entry, workload, nodes, report, warn: (warning: string) => warn(`${path}: ${warning}`) };
    return [...containersTarget(parts), ...replicasTarget(parts)];
  });

  if (problems.length > 0) throw new ConfigError(problems);
  return { targets };
}

interface Parts {
  entry: TargetEntry;
  workload: WorkloadRef;
  nodes: NodesEntry;
  report: Report;
  warn: Warn;
}

/** Each key of the filter comes from the nearest place that has it. */
const filterOf = (cores: NodeFilter['cores'], ...places: NodesEntry[]): NodeFilter =>
  Object.assign({ selector: '', skip: [], skipTaints: [], cores }, ...places);

function containersTarget({ entry, workload, nodes, report, warn }: Parts): Target[] {
  const { containers } = entry;
  if (!containers) return [];
  if (containers.size === 0) report('.containers', 'is empty; add a container');
  if (workload.kind === 'ReplicationController')
    report('.containers', 'cannot be managed in a ReplicationController; only its replicas can');
  const rules = [...containers].flatMap(([name, container]) =>
    rulesOf(name, container, below(report, `.containers.${name}`), warn),
  );
  return [
    { workload, nodes: filterOf('capacity', nodes, entry.nodes), rules, ...resolveSettings(entry, warn) },
  ];
}

/** The replicas are a target of their own, so that a rival of theirs holds up no resize, and the other way round. */
function replicasTarget({ entry, workload, nodes, report }: Parts): Target[] {
  const { replicas } = entry;
  if (!replicas) return [];
  if (workload.kind === 'DaemonSet')
    report('.replicas', 'cannot be set on a DaemonSet, which has a pod on each node; remove it');
  const { includeUnschedulableNodes: all } = replicas;
  const states = all === undefined ? undefined : { skip: all ? [] : [...NODE_STATES] };
  const { scaleUpDelay, scaleDownDelay, scaleDownWindow, paused, dryRun, optional } = {
    ...entry,
    ...replicas,
  };
  const settings = resolveSettings(
    { estimator: 'exact', scaleUpDelay, scaleDownDelay, scaleDownWindow, paused, dryRun, optional },
    () => {},
  );
  try {
    return [
      {
        workload,
        nodes: filterOf('allocatable', nodes, entry.nodes, states, replicas.nodes),
        rules: [replicaRule(replicas)],
        ...settings,
      },
    ];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    report('.replicas', error.message);
    return [];
  }
}

function rulesOf(container: string, entry: ContainerEntry, report: Report, warn: Warn): Rule[] {
  const { cpu, memory, 'ephemeral-storage': storage, otherResources = [], ...ownEstimator } = entry;
  const common = Object.entries({ cpu, memory, 'ephemeral-storage': storage }).flatMap(([name, given]) =>
    given ? [[name, given] as const] : [],
  );
  const resources: (readonly [string, ResourceEntry])[] = [...common, ...otherResources];
  if (resources.length === 0) report('', 'has nothing to manage; add cpu, memory or ephemeral-storage');
  if (new Map(resources).size < resources.length)
    report('.otherResources', 'repeats a resource of the container; keep one');
  const estimator =
    Object.keys(ownEstimator).length > 0 ? resolveSettings(ownEstimator, warn).estimator : undefined;

  return resources.map(([resource, { limit, learn, ...request }]): Rule => {
    const place = below(report, `.${resource}`);
    if (learn && request.max === undefined)
      place('.learn', 'needs a max beside it, which no learnt size passes; add one');
    if (limit === undefined || 'kind' in limit)
      return {
        container,
        resource,
        request: formulaOf(request, place),
        limit: limit ?? { kind: 'ratio', ratio: ONE },
        estimator,
        learn,
      };
    const formula = formulaOf(limit, below(place, '.limit'));
    const limitAlone = Object.keys(request).length === 0;
    return {
      container,
      resource,
      request: limitAlone ? undefined : formulaOf(request, place),
      limit: { kind: 'formula', formula },
      estimator,
      learn,
    };
  });
}

function formulaOf(entry: FormulaEntry, report: Report): Formula {
  const { base, step, nodesPerStep, coresPerStep, min, max } = entry;
  const term = (unit: Unit, amount = 0n, per = 0): Term[] =>
    amount > 0n && per > 0 ? [{ unit, amount, per }] : [];
  const terms = [
    ...UNITS.flatMap((unit) => term(unit, entry[PER_UNIT_KEYS[unit]], 1)),
    ...term('nodes', step, nodesPerStep),
    ...term('cores', step, coresPerStep),
    ...ladderTerm('nodes', entry.nodeLadder),
    ...ladderTerm('cores', entry.coreLadder),
  ];
  if (min !== undefined && max !== undefined && min > max) report('.min', 'is above max; swap or mend them');
  if ((step === undefined) !== (nodesPerStep === undefined && coresPerStep === undefined))
    report('.step', 'goes together with nodesPerStep or coresPerStep; give both');
  else if (base === undefined && min === undefined && terms.length === 0)
    report('', 'has no size; give it a base or an amount such as perNode');
  // As in cpvpa, steps by nodes and by cores are two measures of one thing.
  const combine = entry.combine ?? (nodesPerStep && coresPerStep ? 'largest' : 'sum');
  return { base: base ?? 0n, terms, combine, min, max };
}

export const PER_UNIT_KEYS = {
  nodes: 'perNode',
  cores: 'perCore',
  pods: 'perPod',
  containers: 'perContainer',
} as const;

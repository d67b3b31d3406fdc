import { isDeepStrictEqual } from 'node:util';
import { settingsEntryOf } from '../../config/policy/policy-writer.ts';
import { estimate } from '../../sizing/estimate.ts';
import { type Counts, type Policy, type Target, targetId } from '../../sizing/policy.ts';
import { formatValue, slotKey } from '../../sizing/resources.ts';
import { formatTable } from '../../util/text.ts';

interface Difference {
  what: string;
  from: string;
  to: string;
}

export interface TargetDifference {
  target: string;
  change: 'added' | 'removed' | 'changed';
  settings: Difference[];
  sizes: (Difference & { nodes: number })[];
  /** Whether a formula or the estimator differs, which may not show at the sizes that were asked for. */
  formulasDiffer: boolean;
}

/** What differs between two policies, at these sizes of the cluster. */
export function comparePolicies(
  old: Policy,
  next: Policy,
  clusters: readonly Required<Counts>[],
): TargetDifference[] {
  const [before, after] = [old, next].map(
    ({ targets }) => new Map(targets.map((target) => [targetId(target), target])),
  );
  return [...new Set([...next.targets, ...old.targets].map(targetId))].flatMap((id) => {
    const [a, b] = [before?.get(id), after?.get(id)];
    if (isDeepStrictEqual(a, b)) return [];
    const settings = a && b ? differing(settingsOfTarget(a), settingsOfTarget(b), 'default') : [];
    const sizes = clusters.flatMap((counts) =>
      differing(valuesAt(a, counts), valuesAt(b, counts), 'unmanaged').map((one) => ({
        nodes: counts.nodes,
        ...one,
      })),
    );
    const rulesOf = (target?: Target) =>
      new Map(target?.rules.map((rule) => [`${rule.container} ${rule.resource}`, rule]));
    const formulasDiffer = !isDeepStrictEqual(rulesOf(a), rulesOf(b));
    const change = a && b ? 'changed' : b ? 'added' : 'removed';
    return settings.length > 0 || formulasDiffer
      ? { target: id, change, settings, sizes, formulasDiffer }
      : [];
  });
}

const differing = (from: Map<string, string>, to: Map<string, string>, absent: string): Difference[] =>
  [...new Set([...to.keys(), ...from.keys()])]
    .map((what) => ({ what, from: from.get(what) ?? absent, to: to.get(what) ?? absent }))
    .filter((difference) => difference.from !== difference.to);

const settingsOfTarget = (target: Target) =>
  new Map(
    Object.entries({
      ...settingsEntryOf(target),
      ...(target.maxConcurrentRollouts && { maxConcurrentRollouts: target.maxConcurrentRollouts }),
      ...(target.layout?.resourcesPaths.size && {
        resourcesPath: Object.fromEntries(target.layout.resourcesPaths),
      }),
    }).map(([key, value]) => [key, typeof value === 'object' ? JSON.stringify(value) : `${value}`]),
  );

const valuesAt = (target: Target | undefined, counts: Counts) =>
  new Map(
    (target ? estimate(target, counts, new Map()) : []).map((slot) => [
      slotKey(slot),
      formatValue(slot.wanted, slot.resource),
    ]),
  );

export function describeDifferences(differences: readonly TargetDifference[]): string {
  const blocks = differences.map(({ target, change, settings, sizes, formulasDiffer }) => {
    const rows = sizes.map(({ nodes, what, from, to }) => [`${nodes}`, what, from, to]);
    const lines = [
      ...settings.map(({ what, from, to }) => `${what}: ${from} -> ${to}`),
      ...(rows.length > 0 ? formatTable([['NODES', 'VALUE', 'OLD', 'NEW'], ...rows]) : []),
      ...(rows.length === 0 && formulasDiffer
        ? ['Its formulas differ, but give the same values at these sizes.']
        : []),
    ];
    return [`${target} is ${change}`, ...lines.map((line) => `  ${line}`)].join('\n');
  });
  return blocks.join('\n\n') || 'The two policies do not differ.';
}

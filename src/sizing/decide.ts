import { type Estimate, estimate } from './estimate.ts';
import type { Counts, Target } from './policy.ts';
import type { Quantity } from './quantity.ts';
import { type Change, formatValue, isReplicas, type Resources, slotKey } from './resources.ts';

/** `due` tells a value that is out of tolerance from one that moves because the others do. */
export type Move = Change & Pick<Estimate, 'alternatives'> & { due: boolean };

export type Decision = { kind: 'keep' } | { kind: 'resize'; reason: string; changes: Move[] };

/**
 * Compares a pod's resources with what the target wants at these counts. One value out of tolerance
 * moves them all, since a resize costs the same either way.
 */
export const decide = (target: Target, counts: Counts, actual: Resources): Decision =>
  decideBy(estimate(target, counts, actual), actual);

export function decideBy(estimates: readonly Estimate[], actual: Resources): Decision {
  const faults = estimates.map((slot) => faultOf(slot, actual.get(slotKey(slot))));
  const side = faults.find(Boolean) === 'too high' ? 'lowerTo' : 'raiseTo';
  if (!faults.some(Boolean)) return { kind: 'keep' };
  const changes = estimates
    .map(({ container, field, resource, range, alternatives }, index): Move => {
      const from = actual.get(slotKey({ container, field, resource }));
      const move = { container, field, resource, from, to: range?.[side], due: faults[index] !== undefined };
      return alternatives ? { ...move, alternatives } : move;
    })
    .filter(({ from, to }) => from !== to);
  const cause = changes.find(({ due }) => due);
  return cause ? { kind: 'resize', reason: describeFault(cause), changes } : { kind: 'keep' };
}

export function faultOf({ range }: Estimate, actual: Quantity | undefined) {
  if (!range) return actual === undefined ? undefined : 'not wanted';
  if (actual === undefined) return 'missing';
  if (actual < range.lowest) return 'too low';
  return actual > range.highest ? 'too high' : undefined;
}

/** Completes "because ...". */
export function describeFault(change: Change): string {
  const { container, field, resource, from, to } = change;
  const value = from === undefined ? '' : ` of ${formatValue(from, resource)}`;
  const what = isReplicas(change)
    ? `replica count${value}`
    : `${resource} ${field.slice(0, -1)}${value} in ${container}`;
  if (from === undefined || to === undefined)
    return `the ${what} is ${from === undefined ? 'missing' : 'not wanted'}`;
  return `the ${what} is too ${to > from ? 'low' : 'high'}`;
}

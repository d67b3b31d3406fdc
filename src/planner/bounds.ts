// After a size has failed, its last good values bound the target in that direction for a while.
import type { Bound } from '../sizing/decide.ts';
import { type Change, describeSlot, formatValue, lowers, slotKey } from '../sizing/resources.ts';
import { formatTime } from '../util/text.ts';
import { policyFingerprint } from './fingerprint.ts';
import type { StoredBound } from './state.ts';
import type { Condition } from './status.ts';
import type { Situation } from './step.ts';
import type { Harm } from './trial.ts';

const FIRST_BOUND_MS = 24 * 3_600_000;
export const LONGEST_BOUND_MS = 256 * FIRST_BOUND_MS;

const sameBound = (a: Bound, b: Bound) => slotKey(a) === slotKey(b) && a.kind === b.kind;

export const activeBounds = ({ target, state, now }: Situation): StoredBound[] =>
  state.stored.bounds.filter((bound) => now.wall < bound.until && bound.policy === policyFingerprint(target));

/** The bounds after this harm. One that has run out is kept until now, so that the next one can be twice as long. */
export function boundsAfter({ target, state, now }: Situation, { changes, why }: Harm): StoredBound[] {
  const policy = policyFingerprint(target);
  const added = changes.map((change): StoredBound => {
    const { container, field, resource, from: value } = change;
    const bound = { container, field, resource, value, kind: lowers(change) ? 'floor' : 'ceiling' } as const;
    const earlier = state.stored.bounds.find((other) => sameBound(other, bound) && other.policy === policy);
    // A further pod that fails while a bound is in force is part of the same failure.
    const failures = earlier ? earlier.failures + Number(now.wall >= earlier.until) : 1;
    const until = now.wall + Math.min(FIRST_BOUND_MS * 2 ** (failures - 1), LONGEST_BOUND_MS);
    return { ...bound, policy, at: now.wall, until, failures, why };
  });
  return mergeBounds(added, state.stored.bounds);
}

/** A size that has passed its trial shows that earlier failures in its direction are over. */
export const boundsAfterPassing = ({ state, now }: Situation, changes: readonly Change[]): StoredBound[] =>
  state.stored.bounds.filter(
    (bound) =>
      now.wall < bound.until ||
      !changes.some(
        (change) => slotKey(change) === slotKey(bound) && lowers(change) === (bound.kind === 'floor'),
      ),
  );

/** One bound for each slot and direction: the later one. */
export function mergeBounds(some: readonly StoredBound[], others: readonly StoredBound[]): StoredBound[] {
  const all = [...some, ...others].sort((a, b) => b.at - a.at);
  return all.filter((bound, index) => all.findIndex((other) => sameBound(other, bound)) === index);
}

export function describeBounds(situation: Situation): Condition[] {
  const bounds = activeBounds(situation);
  const [latest] = bounds;
  if (!latest) return [];
  const values = bounds.map(
    (bound) =>
      `${describeSlot(bound)} goes no ${bound.kind === 'floor' ? 'lower' : 'higher'} than ${formatValue(bound.value, bound.resource)}`,
  );
  const message = `a size failed because ${latest.why}. Until ${formatTime(latest.until)}, or a change of its policy, ${values.join(', and ')}`;
  return [{ type: 'rolled-back', message }];
}

// Turns a status into one state for each managed value, for `pod_nanny status`.
import { policyFingerprint } from '../planner/fingerprint.ts';
import type { PastResize, StoredState } from '../planner/state.ts';
import type { Condition, TargetStatus, ValueStatus } from '../planner/status.ts';
import { estimate } from '../sizing/estimate.ts';
import { describeCounts, type Target } from '../sizing/policy.ts';
import { type Change, formatValue, isReplicas, type Slot, shrinks, slotKey } from '../sizing/resources.ts';

export interface ValueState {
  state:
    | 'settled'
    | 'on trial'
    | 'held'
    | 'capped'
    | 'blocked'
    | 'rolled back'
    | 'paused'
    | 'fighting'
    | 'failed'
    | 'due';
  /** What holds or caps the value. */
  by?: string | undefined;
  lastChange: { at: number; from?: string; cause: string } | undefined;
}

/** `status` is that of a dry run with no scale-down window, since only the running nanny knows where its window stands. */
export function stateOfValue(
  target: Target,
  status: TargetStatus,
  stored: StoredState,
  value: ValueStatus,
  now: number,
): ValueState {
  const key = slotKey(value);
  const among = <T extends Slot>(slots: readonly T[] | undefined) =>
    slots?.find((slot) => slotKey(slot) === key);
  const has = (type: Condition['type']) => status.conditions.some((condition) => condition.type === type);
  const { verdict, counts = {} } = status;
  const hold = verdict.kind === 'held' && among(verdict.changes) ? verdict : undefined;
  const last = stored.resizes.find(({ changes }) => among(changes));
  const inState = (state: ValueState['state'], by?: string) => ({
    state,
    by,
    lastChange: lastChangeOf(target, stored, last, value),
  });

  if (has('paused')) return inState('paused');
  if (hold?.reason === 'fight') return inState('fighting', hold.rival?.manager);
  if (verdict.kind === 'failed' || has('failed-size') || has('stuck-pod')) return inState('failed');
  if (
    hold?.reason === 'blocked' ||
    (has('blocked') && hold === undefined && (isReplicas(value) || value.actual !== value.wanted))
  )
    return inState('blocked');
  if (among(stored.bounds.filter(({ until, policy }) => now < until && policy === policyFingerprint(target))))
    return inState('rolled back');
  if (has('on-trial') && among(last?.trial)) return inState('on trial');
  if (verdict.kind === 'held' && verdict.reason === 'empty-pool') return inState('held', verdict.reason);
  if (hold && hold.reason !== 'dry-run') return inState('held', hold.reason);
  if (hold) return inState('due', whyStillDue(target, among(hold.changes)));
  if (value.cappedBy) return inState('capped', value.cappedBy);

  // Its neighbours are due, and it would be too if no guard held it.
  const { range } = among(estimate(target, counts, new Map())) ?? {};
  const tolerated =
    !range || (value.actual !== undefined && value.actual >= range.lowest && value.actual <= range.highest);
  return verdict.kind === 'kept' || tolerated ? inState('settled') : inState('held', 'a guard');
}

/** What a running nanny may be waiting for, which cannot be seen from outside it. */
function whyStillDue(target: Target, change: Change | undefined): string | undefined {
  if (target.dryRun) return 'dry-run';
  const down = change !== undefined && shrinks(change);
  if (down && target.scaleDownWindowMs > 0) return 'unless the scale-down window holds it';
  return (down ? target.scaleDownDelayMs : target.scaleUpDelayMs) > 0 ? 'unless a delay holds it' : undefined;
}

function lastChangeOf(
  target: Target,
  stored: StoredState,
  last: PastResize | undefined,
  value: ValueStatus,
): ValueState['lastChange'] {
  if (last) {
    const from = last.changes.find((change) => slotKey(change) === slotKey(value))?.from;
    return {
      at: last.at,
      from: formatValue(from, value.resource),
      cause: last.undoes ?? describeCounts(last.counts),
    };
  }
  // An annotation that an earlier release wrote has only the time.
  const at = stored.resizes.length === 0 ? stored.writes.get(policyFingerprint(target))?.at : undefined;
  return at === undefined ? undefined : { at, cause: 'unknown' };
}

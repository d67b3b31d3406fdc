import { type Estimate, estimate } from './estimate.ts';
import type { Counts, Target } from './policy.ts';
import { larger, type Quantity, smaller } from './quantity.ts';
import {
  type Change,
  formatValue,
  grows,
  isReplicas,
  lowers,
  lowersMemory,
  type Resources,
  type Slot,
  slotKey,
} from './resources.ts';
import { EMPTY_WINDOW, earlierPeak, type Window } from './window.ts';

export type Guard = 'scale-up-delay' | 'scale-down-delay' | 'scale-down-window' | 'oom-guard' | 'rollback';

/** The last good value of a slot, past which it may not go since a size failed. */
export interface Bound extends Slot {
  kind: 'floor' | 'ceiling';
  value: Quantity | undefined;
}

export function crosses(bound: Bound, value: Quantity | undefined): boolean {
  const change = { ...bound, from: bound.value, to: value };
  return bound.kind === 'floor' ? lowers(change) : grows(change);
}

/** What the guards need to know of the past. */
export interface History {
  /** Since the last resize, or else since the process started. */
  sinceResizeMs: number;
  window: Window;
  /** Containers that were recently OOM-killed. */
  oomKilled: ReadonlySet<string>;
  /** The resources that other pods were already given. A delay does not keep this pod from following them. */
  approved?: Resources | undefined;
  bounds?: readonly Bound[];
}

export const NO_HISTORY: History = {
  sinceResizeMs: Number.POSITIVE_INFINITY,
  window: EMPTY_WINDOW,
  oomKilled: new Set(),
};

/** `due` tells a value that is out of tolerance from one that moves because the others do. */
export type Move = Change & { due: boolean };

export type Decision =
  | { kind: 'keep' }
  | { kind: 'hold'; guard: Guard; changes: Move[] }
  | { kind: 'resize'; reason: string; changes: Move[] };

/**
 * Compares a pod's resources with what the target wants at these counts. One value out of tolerance
 * moves them all, since a resize costs the same either way; the guards then hold back each on its own.
 */
export function decide(target: Target, counts: Counts, actual: Resources, history: History): Decision {
  const values = estimate(target, counts, actual).map((slot) => {
    const from = actual.get(slotKey(slot));
    return { slot, from, fault: faultOf(slot, from) };
  });
  const first = values.find((value) => value.fault);
  if (!first) return { kind: 'keep' };

  const side = first.fault === 'too high' ? 'lowerTo' : 'raiseTo';
  const plans = values.map(({ slot, from, fault }) => {
    const { container, field, resource } = slot;
    const wish: Move = { container, field, resource, from, to: slot.range?.[side], due: fault !== undefined };
    const to = withinBounds(wish, history.bounds ?? []);
    const restrained = restrain({ ...wish, to }, target, history);
    const guard: Guard | undefined = restrained.guard ?? (to === wish.to ? undefined : 'rollback');
    return { wish, fault, to: restrained.to, guard };
  });

  const changes = keepRequestsWithinLimits(plans.map(({ wish, to }) => ({ ...wish, to }))).filter(moves);
  const cause = plans.find(({ wish, to }) => wish.due && to !== wish.from);
  if (cause && changes.some((change) => change.due)) {
    const { container, field, resource, from } = cause.wish;
    const value = from === undefined ? '' : ` of ${formatValue(from, resource)}`;
    const what = isReplicas(cause.wish)
      ? `replica count${value}`
      : `${resource} ${field.slice(0, -1)}${value} in ${container}`;
    const reason = `the ${what} is ${cause.fault}`;
    return { kind: 'resize', reason, changes };
  }
  const guard = plans.find((plan) => plan.wish.due && plan.guard)?.guard;
  return guard
    ? { kind: 'hold', guard, changes: plans.map((plan) => plan.wish).filter(moves) }
    : { kind: 'keep' };
}

const moves = (change: Change) => change.from !== change.to;

function faultOf({ range }: Estimate, actual: Quantity | undefined) {
  if (!range) return actual === undefined ? undefined : 'not wanted';
  if (actual === undefined) return 'missing';
  if (actual < range.lowest) return 'too low';
  return actual > range.highest ? 'too high' : undefined;
}

/** A value never moves to a size that has failed, though it may stay at one, or come down to one from above. */
function withinBounds(wish: Move, bounds: readonly Bound[]): Quantity | undefined {
  const bound = bounds.find((one) => slotKey(one) === slotKey(wish) && crosses(one, wish.to));
  if (!bound || wish.to === wish.from) return wish.to;
  if (!crosses(bound, wish.from)) return bound.value;
  if (bound.kind === 'floor') return lowers(wish) ? wish.from : bound.value;
  return grows(wish) ? wish.from : wish.to;
}

/** How far one value may move now, and the guard that stops it there. */
function restrain(wish: Move, target: Target, history: History): { to: Quantity | undefined; guard?: Guard } {
  const { from, to } = wish;
  const key = slotKey(wish);
  if (to === undefined || to === from) return { to };
  if (lowersMemory(wish) && history.oomKilled.has(wish.container)) {
    return { to: from, guard: 'oom-guard' };
  }
  if (from === undefined) return { to };

  const approved = history.approved?.get(key) ?? from;
  if (to > from) {
    if (history.sinceResizeMs >= target.scaleUpDelayMs) return { to };
    return { to: larger(from, smaller(to, approved)), guard: 'scale-up-delay' };
  }
  const peak = earlierPeak(history.window, key);
  if (peak && from <= (wish.due ? peak.highest : peak.lowerTo))
    return { to: from, guard: 'scale-down-window' };
  const floor = larger(to, peak?.lowerTo ?? to);
  if (history.sinceResizeMs >= target.scaleDownDelayMs) return { to: floor };
  return { to: smaller(from, larger(floor, approved)), guard: 'scale-down-delay' };
}

/** A guard can hold one side of a pair and not the other, and the server refuses a request above its limit. */
function keepRequestsWithinLimits(values: Move[]): Move[] {
  for (const request of values.filter((value) => value.field === 'requests')) {
    const limit = values.find((value) => slotKey(value) === slotKey({ ...request, field: 'limits' }));
    if (request.to === undefined || limit?.to === undefined || request.to <= limit.to) continue;
    if (request.from !== undefined && request.to <= request.from) limit.to = request.to;
    else request.to = limit.to;
  }
  return values;
}

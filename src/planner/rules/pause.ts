// The last rule. It applies to what a plan would do, so it stops evictions and single pods' resizes too.
import type { Target } from '../../sizing/policy.ts';
import type { Observation } from '../model/observation.ts';
import type { Step } from '../model/stages.ts';
import { held } from '../model/status.ts';

type ReadOnlyReason = 'paused' | 'observe' | 'dry-run';

export function whyReadOnly(
  target: Target,
  { workload, mode, now }: Pick<Observation, 'workload' | 'mode' | 'now'>,
): ReadOnlyReason | undefined {
  if (target.paused || now.wall < (workload.pause?.until ?? 0)) return 'paused';
  if (target.observe) return 'observe';
  return mode === 'dry-run' || target.dryRun ? 'dry-run' : undefined;
}

/** A Sizing is no part of the workload, so only a dry run keeps the nanny from writing it. */
export const maySave = (
  target: Target,
  observation: Pick<Observation, 'workload' | 'mode' | 'now'>,
): boolean =>
  observation.workload.stored.store
    ? observation.mode !== 'dry-run' && !target.dryRun
    : !whyReadOnly(target, observation);

/** The step with no action, and with none of the state that its actions would have led to. */
export function withoutWrites(
  { verdict, actions = [], conditions = [], caps, shown }: Step,
  reason: ReadOnlyReason,
): Step {
  const [changes] = actions.flatMap((action) => ('changes' in action ? [action.changes] : []));
  // A person has taken over, so whatever stands in the way of a resize is no failure of the nanny's.
  const isExcused = reason === 'paused' && verdict.kind === 'failed' && verdict.stage !== 'count';
  return { verdict: changes || isExcused ? held(reason, changes ?? []) : verdict, conditions, caps, shown };
}

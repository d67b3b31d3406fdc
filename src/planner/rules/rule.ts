import type { Move } from '../../sizing/decide.ts';
import type { Target } from '../../sizing/policy.ts';
import type { Reason } from '../history/revision.ts';
import { steadyMs } from '../model/health.ts';
import type { LimitsView } from '../model/observation.ts';
import type { Need, RulesView, Step } from '../model/stages.ts';
import type { RulesState } from '../model/state.ts';
import type { PlainHold } from '../model/status.ts';

export interface ResizeRule {
  /** For the manual, whose table is made from these. */
  summary: string;
  exempts: readonly Reason[];
  /** Set if it is also asked of each pod that is to follow a size in place, which may be long after that size was allowed. */
  isForEachPod?: true;
  apply(changes: readonly Move[], facts: Facts, reason: Reason): Alteration | Step | Need | undefined;
}

export interface Facts extends RulesState {
  target: Target;
  observed: RulesView;
}

/** Other values for the same changes. */
export interface Alteration extends Pick<Step, 'caps' | 'conditions'> {
  changes: readonly Move[];
  /** What the resize is said to be held by, if this leaves no cause for it. */
  heldBy?: PlainHold;
}

/** The limits of the namespace, if they were read lately enough for a plan that writes nothing. */
export function knownLimits({ target, transient: { limits }, observed }: Facts): LimitsView | undefined {
  return limits && observed.now.uptime - limits.readAt <= steadyMs(target) ? limits.view : undefined;
}

/** Whether any pod would be made from a write. A workload that no controller has seen is written as it is. */
export const isWorthLooking = ({ workload: { rollout }, mode }: RulesView): boolean =>
  mode === 'check' || (rollout.controlled && rollout.desired > 0);

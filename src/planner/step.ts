import type { Target } from '../sizing/policy.ts';
import type { Action } from './actions.ts';
import type { Lookups, Observation, PodView } from './observation.ts';
import type { TargetState } from './state.ts';
import type { Condition, Happening, ValueStatus, Verdict } from './status.ts';

/** What each part of the planner is given: the observation, and a state that is up to date with it. */
export interface Situation extends Observation {
  target: Target;
  state: TargetState;
  /** Whether this poll is the first to see a write by another replica with the same policy. */
  replicaWrote: boolean;
  /** Why nothing may be written, if that is so. */
  readOnly: 'paused' | 'dry-run' | undefined;
}

/** A plan cannot be made without this costly read. */
export interface Need {
  needs: keyof Lookups;
}

/** What a part of the planner has decided. Whatever is left out is empty, or stays as it is. */
export interface Step {
  /** It holds if all the actions succeed. */
  verdict: Verdict;
  actions?: Action[];
  state?: TargetState;
  conditions?: Condition[];
  happenings?: Happening[];
  /** The values that a LimitRange keeps from what the policy wants. */
  caps?: Caps | undefined;
  /** The pod whose values the status shows, in place of the template's. */
  shown?: PodView | undefined;
}

/** By `slotKey`. */
export type Caps = ReadonlyMap<string, Pick<ValueStatus, 'wanted' | 'cappedBy'>>;

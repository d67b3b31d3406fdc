import type { Change, Resources } from '../sizing/resources.ts';
import { EMPTY_WINDOW, type Window } from '../sizing/window.ts';
import type { Failure } from '../util/backoff.ts';
import type { Action } from './actions.ts';
import type { WriteRecord } from './fight.ts';

/** All that one target carries from one poll to the next. */
export interface TargetState {
  stored: StoredState;
  transient: TransientState;
}

/** What must survive a restart, and so lives in the workload's annotation. Its times are on the wall clock. */
export interface StoredState {
  /** Tells which of two copies is the later one. */
  savedAt: number;
  /** The last write of the template by each nanny, under the fingerprint of its policy. */
  writes: ReadonlyMap<string, WriteRecord>;
  /** The last OOM kill that was seen of each container. A pod takes its own record with it when it is replaced. */
  oomKills: ReadonlyMap<string, number>;
}

/** What only this process knows. Losing it can only make the nanny wait longer. Its times are uptimes. */
export interface TransientState {
  /** The UID of the workload that all this is about. */
  uid?: string | undefined;
  /** Whether `stored` has learnt something that the annotation lacks. */
  unsaved: boolean;
  /** Where the delays count from. The start of the process counts as a resize. */
  resizedAt: number;
  window: Window;
  /** The fingerprint of the policy that last wrote, or was found to agree with, the template. */
  policyFingerprint?: string | undefined;
  /** Which write was found undone, and when that was first noticed. Both are on the wall clock. */
  revert?: { ofWriteAt: number; noticedAt: number } | undefined;
  podsReadAt?: number | undefined;
  /** The last refused attempt at each kind of action. */
  refusals: Partial<Record<Action['kind'], Refusal>>;
  /** Absent until the pods have been seen by a poll that resizes in place. */
  inPlace?: InPlaceState | undefined;
}

export interface Refusal {
  /** The fingerprint of the resources that were refused. Other resources are tried at once. */
  fingerprint: string;
  failure: Failure;
  times: number;
  retryAt: number;
}

export interface InPlaceState {
  /** By UID. */
  pods: ReadonlyMap<string, PodMemory>;
  /** The resources that the pods are being brought to. */
  approved?: Resources | undefined;
  /** What admission made of the last resize of a pod. */
  admitted?: readonly Change[] | undefined;
}

export interface PodMemory {
  /** Whether it was born at the template's size and has yet to catch up with the other pods. */
  newcomer: boolean;
  /** A resize by the nanny that has not been seen to take effect. */
  request?: { ofVersion?: string; fingerprint: string; wasReady: boolean } | undefined;
  unsettledSince?: number | undefined;
  lastWrite?: WriteRecord | undefined;
  /** When `lastWrite` was found undone, on the wall clock. */
  revertedAt?: number | undefined;
}

export const NOTHING_STORED: StoredState = { savedAt: 0, writes: new Map(), oomKills: new Map() };

export const INITIAL_STATE: TargetState = {
  stored: NOTHING_STORED,
  transient: { unsaved: false, resizedAt: 0, window: EMPTY_WINDOW, refusals: {} },
};

export const withTransient = (state: TargetState, changes: Partial<TransientState>): TargetState => ({
  stored: state.stored,
  transient: { ...state.transient, ...changes },
});

/** Anything may have been wanted while the nanny could not look, so the scale-down window starts again. */
export const afterFailedRead = (state: TargetState): TargetState =>
  withTransient(state, { window: EMPTY_WINDOW });

/** A standby does not see what the leader does to the pods, so it forgets what it knew of them. */
export const afterStandingBy = (state: TargetState): TargetState =>
  withTransient(afterFailedRead(state), { inPlace: undefined });

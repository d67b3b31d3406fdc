import type { Bound } from '../sizing/decide.ts';
import type { Counts } from '../sizing/policy.ts';
import type { Change, Resources } from '../sizing/resources.ts';
import { EMPTY_WINDOW, type Window } from '../sizing/window.ts';
import type { Failure } from '../util/backoff.ts';
import type { Action } from './actions.ts';
import type { WriteRecord } from './fight.ts';
import type { Instant, LimitsView, NodesView } from './observation.ts';
import type { Condition } from './status.ts';

/** All that one target carries from one poll to the next. */
export interface TargetState {
  stored: StoredState;
  transient: TransientState;
}

/** What must survive a restart, and so lives in the workload's annotation. Its times are on the wall clock. */
export interface StoredState {
  /** Tells which of two copies is the later one. */
  savedAt: number;
  /** When a person last changed it with `undo` or `resume`, which overrules what a running nanny remembers. */
  editedAt?: number | undefined;
  /** The last write of the template by each nanny, under the fingerprint of its policy. */
  writes: ReadonlyMap<string, WriteRecord>;
  /** The last OOM kill that was seen of each container. A pod takes its own record with it when it is replaced. */
  oomKills: ReadonlyMap<string, number>;
  /** The latest first: the last resize of each nanny, and those whose lowering of memory is still watched. */
  resizes: readonly PastResize[];
  bounds: readonly StoredBound[];
}

/** A write of the template, or of the count of replicas. */
export interface PastResize {
  at: number;
  counts: Counts;
  changes: readonly Change[];
  /** The fingerprint of the rest of the template. If someone changes that, the size is no longer to blame. */
  template: string;
  /** Set if it took an earlier resize back, by the nanny's own rollback or by a person's `undo`. */
  undoes?: 'rollback' | 'undo' | undefined;
  /** Absent if no pod was running. */
  before?: Baseline | undefined;
  /** Present while it is on trial: each value, from the last one that was good. */
  trial?: readonly Change[] | undefined;
  /** The same for after the trial. Absent if the last good values are simply those before it. */
  fromLastGood?: readonly Change[] | undefined;
}

/** What was wrong before a resize, and so is not its fault. */
export interface Baseline {
  /** How many pods were not ready, did not exist, and had found no node. */
  unready: number;
  missing: number;
  unscheduled: number;
  /** Whether no pod was well, or at least still starting. */
  failing: boolean;
}

export interface StoredBound extends Bound {
  /** The fingerprint of the policy that asked for the failed size. It binds no other. */
  policy: string;
  at: number;
  until: number;
  failures: number;
  why: string;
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
  /** When the pods were last read, and how many the workload's status then called ready. */
  podsRead?: { at: number; ready: number } | undefined;
  /** `pods` is how many the workload had then. */
  limits?: { view: LimitsView; readAt: number; pods: number } | undefined;
  nodes?: { view: NodesView; readAt: number } | undefined;
  trial?: TrialClocks | undefined;
  oomLoop?: { pod: string; container: string } | undefined;
  /** What the pods showed when they were last read. */
  findings: readonly Condition[];
  pausedSince?: number | undefined;
  /** The latest first. Those of one kind of action are forgotten when such an action succeeds. */
  refusals: readonly Refusal[];
  /** Absent until the pods have been seen by a poll that resizes in place. */
  inPlace?: InPlaceState | undefined;
}

export interface TrialClocks {
  /** The `at` of the resize that is on trial. */
  of: number;
  desired: number;
  /** Since when some pod has had the size, which may be long after the write if an earlier pod is slow to start. */
  updatedSince: number | undefined;
  /** Since when the workload's status has shown some pod to be ready at the size. */
  readySince: number | undefined;
  rolledOutSince: number | undefined;
  missingSince: number | undefined;
  /** Whether some pod has stayed ready at the size, so that a later failure is not for want of resources. */
  heldSteady: boolean;
}

export interface Refusal {
  kind: Action['kind'];
  /** The fingerprint of the resources that were refused. Other resources are tried at once. */
  fingerprint: string | undefined;
  failure: Failure;
  overLimits: boolean;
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
  /** The resources that it last ran well with, before the nanny's present size. */
  lastGood?: Resources | undefined;
  /** Whether it was unready even before the nanny resized it, and was not just starting. */
  wasUnready?: boolean | undefined;
  /** Whether it has stayed ready at its present size. */
  heldSteady?: boolean | undefined;
  lastWrite?: WriteRecord | undefined;
  /** When `lastWrite` was found undone, on the wall clock. */
  revertedAt?: number | undefined;
}

export const NOTHING_STORED: StoredState = {
  savedAt: 0,
  writes: new Map(),
  oomKills: new Map(),
  resizes: [],
  bounds: [],
};

export const INITIAL_STATE: TargetState = {
  stored: NOTHING_STORED,
  transient: { unsaved: false, resizedAt: 0, window: EMPTY_WINDOW, refusals: [], findings: [] },
};

export const withTransient = (state: TargetState, changes: Partial<TransientState>): TargetState => ({
  stored: state.stored,
  transient: { ...state.transient, ...changes },
});

type Attempt = { kind: Action['kind']; fingerprint?: string };

export const refusalOf = ({ transient }: TargetState, { kind, fingerprint }: Attempt): Refusal | undefined =>
  transient.refusals.find((refusal) => refusal.kind === kind && refusal.fingerprint === fingerprint);

/** The refusal that keeps this action from being tried again yet. */
export function pendingRefusal(state: TargetState, attempt: Attempt, now: Instant): Refusal | undefined {
  const refusal = refusalOf(state, attempt);
  return refusal && now.uptime < refusal.retryAt ? refusal : undefined;
}

/** Anything may have been wanted while the nanny could not look, so the scale-down window starts again. */
export const afterFailedRead = (state: TargetState): TargetState =>
  withTransient(state, { window: EMPTY_WINDOW });

/** A standby does not see what the leader does to the pods, so it forgets what it knew of them. */
export const afterStandingBy = (state: TargetState): TargetState =>
  withTransient(afterFailedRead(state), { inPlace: undefined, trial: undefined });

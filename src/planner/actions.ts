import type { Change, Resources } from '../sizing/resources.ts';
import type { Failure } from '../util/backoff.ts';
import type { Instant, PodView } from './observation.ts';
import type { StoredState } from './state.ts';

/** A write that a plan wants. Each is conditional on the version of the object that the plan saw. */
export type Action = WriteWorkload | ResizePod | EvictPod | SaveState;

export interface Resize {
  changes: readonly Change[];
  /** Completes "because ...". */
  reason: string;
  /** All the resources of the pod or template once the changes are made. */
  resources: Resources;
  fingerprint: string;
  /** Set if it takes back a size that has failed. */
  rollback?: true | undefined;
}

export interface WriteWorkload extends Resize {
  kind: 'write-workload';
  /** Goes into the annotation in the same write, because a sidecar may not live to make another. */
  stored: StoredState;
  policyFingerprint: string;
  /** Why the pods could not be resized in place. */
  fallback?: string | undefined;
}

export interface ResizePod extends Resize {
  kind: 'resize-pod';
  pod: PodView;
  restarts: boolean;
}

export interface EvictPod {
  kind: 'evict-pod';
  pod: PodView;
  /** The pod's UID. */
  fingerprint: string;
}

/** Writes the annotation alone, which restarts no pod. */
export interface SaveState {
  kind: 'save-state';
  stored: StoredState;
}

/** How an action went. */
export type Answer =
  /** `resources` are what the server stored, which a mutating webhook may have changed. */
  | { kind: 'done'; resources: Resources }
  /** The object changed or vanished after it was read. */
  | { kind: 'outdated'; failure: Failure }
  /** It is `forbidden` by RBAC, or `overLimits` of a quota or a LimitRange, or neither. */
  | { kind: 'refused'; failure: Failure; forbidden: boolean; overLimits: boolean }
  /** The write may have landed all the same. */
  | { kind: 'unanswered'; failure: Failure };

/** `random` is from 0 to 1, for the jitter of a retry. */
export type Result = Answer & { at: Instant; random: number };

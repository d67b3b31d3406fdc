import type { Counts } from '../sizing/policy.ts';
import type { Resources } from '../sizing/resources.ts';
import type { StoredState } from './state.ts';

/** A moment on both clocks, in milliseconds. */
export interface Instant {
  /** Unix time, for whatever is stored or compared with the cluster's timestamps. */
  wall: number;
  /** Monotonic time since the process started, for whatever must not jump with the wall clock. */
  uptime: number;
}

/** All that a plan may depend on, besides the target and its state. */
export interface Observation extends Lookups {
  now: Instant;
  counts: Counts;
  workload: WorkloadView;
  /** Under `--dry-run`, the plan says what it would do and has no actions. */
  dryRun: boolean;
}

/** The costly reads. Each is made only after a plan has asked for it. */
export interface Lookups {
  pods?: PodsView | undefined;
}

export interface WorkloadView {
  uid: string;
  /** Those of the pod template. */
  resources: Resources;
  /** What its annotation holds. */
  stored: StoredState;
  /** The latest first. */
  writers: readonly Writer[];
}

/** A field manager, and when it last changed anything in the object. */
export interface Writer {
  manager: string;
  /** Whether it is this program, in this process or in another. */
  isNanny: boolean;
  at: number;
  /** Whether it owns any of the managed values. */
  ownsResources: boolean;
}

export interface PodsView {
  pods: readonly PodView[];
  /** False if RBAC allowed only the nanny's own pod to be read, or none. */
  complete: boolean;
  /** The UIDs of the pods that were made from an earlier template. Only resizing in place reads this. */
  outdated: ReadonlySet<string>;
  /** The message of the first read that RBAC forbade. */
  denied: string | undefined;
}

/** What is kept of a pod. Only the managed containers are described. */
export interface PodView {
  uid: string;
  name: string;
  version: string;
  /** Whether it is the pod that `--pod` names, which usually holds the nanny. */
  isOwn: boolean;
  createdAt: number;
  phase: 'pending' | 'running' | 'terminating' | 'finished';
  ready: boolean;
  /** When `ready` last changed. */
  readyChangedAt: number;
  shape: PodShape;
  /** The kubelet's word on a resize that it has not finished. */
  resize: { reason: string; message: string } | undefined;
  /** Who last set its resources. */
  writer: Writer | undefined;
  oomKills: readonly OomKill[];
}

/** The part that a workload's pods mostly have in common. */
export interface PodShape {
  resources: Resources;
  /** What the kubelet reports to be in force, if it does; one that cannot resize pods does not. */
  enacted: Resources | undefined;
  /** The `container resource` pairs whose resize restarts the container. */
  restartsOn: readonly string[];
  /** Whether the pod lacks a managed container, as one from an older template may. */
  incomplete: boolean;
}

export interface OomKill {
  container: string;
  at: number;
}

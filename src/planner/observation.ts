import type { Allowance, PodLayout } from '../sizing/confine.ts';
import type { Counts } from '../sizing/policy.ts';
import type { Quantity } from '../sizing/quantity.ts';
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
  mode: Mode;
}

/** A `dry-run` says what it would do and has no actions. A `check` also looks for trouble where a live nanny would just try. */
export type Mode = 'live' | 'dry-run' | 'check';

/** The costly reads. Each is made only after a plan has asked for it. */
export interface Lookups {
  pods?: PodsView | undefined;
  limits?: LimitsView | undefined;
  nodes?: NodesView | undefined;
}

export interface WorkloadView {
  uid: string;
  /** Those of the pod template. */
  resources: Resources;
  /** What its annotation holds. */
  stored: StoredState;
  /** The latest first. */
  writers: readonly Writer[];
  pause: Pause | undefined;
  rollout: Rollout;
  layout: PodLayout;
  /** What the template's own `spec.resources` allows. */
  podAllowances: readonly Allowance[];
  /** Of all that is in the template but the managed containers' resources. */
  templateFingerprint: string;
}

export interface Pause {
  until: number;
  /** The annotation's value, quoted, if it makes no sense. */
  unreadable?: string;
}

/** What a workload's spec and status say about its pods. */
export interface Rollout {
  /** Whether a controller has ever reported on it. */
  controlled: boolean;
  /** Whether the status is about the present spec. */
  observed: boolean;
  desired: number;
  /** How many pods a rollout replaces, which a StatefulSet's partition makes fewer than `desired`. */
  toUpdate: number;
  total: number;
  updated: number;
  ready: number;
  /** False where a new template replaces no pod: a paused Deployment, `OnDelete`, or a ReplicaSet. */
  moves: boolean;
  /** Whether a running pod is stopped before its successor runs. */
  stopsFirst: boolean;
  /** Why pods cannot be created. Only Deployments and ReplicaSets say. */
  creationFailure: string | undefined;
}

export interface LimitsView {
  allowances: readonly Allowance[];
  quotas: readonly Quota[];
  denials: readonly Denial[];
}

export interface Quota {
  name: string;
  /** What is left, under keys such as `limits.memory`. */
  free: ReadonlyMap<string, Quantity>;
}

export interface NodesView {
  /** The largest of the nodes that the pod may use or, for a DaemonSet, the smallest. */
  nodes: readonly NodeRoom[];
  denials: readonly Denial[];
}

export interface NodeRoom {
  name: string;
  allocatable: ReadonlyMap<string, Quantity>;
}

/** What each optional right is for, as a sentence about doing without it. */
export const LOSSES = {
  oomGuard: 'the OOM guard is off',
  pods: "a resize is judged by the workload's status and the --pod alone",
  limitRanges: 'sizes are not checked against LimitRanges beforehand',
  quotas: 'growth is not checked against quotas beforehand',
  nodes: 'growth is not checked against the size of the nodes beforehand',
  saving: 'what the nanny learns between resizes will not survive a restart',
} as const;
export type Loss = (typeof LOSSES)[keyof typeof LOSSES];

/** An optional right is missing. */
export interface Denial {
  kind: 'right-missing';
  loss: Loss;
  denial: string;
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
  scheduled: boolean;
  /** The resources that the scheduler finds too little of. */
  lacks: readonly string[];
  /** Whether its node has stopped reporting, so that nothing else in its status can be believed. */
  nodeLost: boolean;
  /** Whether a kubelet has taken it on, and no image or configuration keeps it from starting. */
  canRun: boolean;
  hasRestarted: boolean;
  /** A container that was OOM-killed again and is waiting to be restarted. */
  oomLoop: string | undefined;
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

import type { V1StatefulSetStatus } from '@kubernetes/client-node';
import { differences, isCustom, type Slot, slotKey, type WorkloadRef } from '../../sizing/resources.ts';
import type { Api } from '../api/api.ts';
import { PODS, workloadType } from '../api/calls.ts';
import { type Collection, type KubeObject, listAll } from '../collections/list.ts';
import { controllerOf, type PodDigest } from '../pods/pods.ts';
import { selectorOf, type Workload } from './workload.ts';

export interface Ownership {
  owns(pod: PodDigest): boolean;
  /** Whether the pod was made from an earlier template, and so is due to be replaced. */
  isOutdated(pod: PodDigest): boolean;
}

const DEPLOYMENT_REVISION = 'deployment.kubernetes.io/revision';
const DAEMON_SET_REVISION = 'deprecated.daemonset.template.generation';

export const podsOf = (workload: Workload): Collection => ({
  type: PODS,
  namespace: workload.ref.namespace,
  labelSelector: selectorOf(workload),
});

/** Follows owner references by uid: labels alone would also match a stranger's pods. */
export async function readOwnership(
  api: Api,
  workload: Workload,
  slots: readonly Slot[],
): Promise<Ownership> {
  // The result outlives a poll. Any closure here that named `workload` would keep the whole object in memory.
  if (workload.custom) return bySelector(workload, slots);
  const { metadata = {}, status } = workload.object;
  const { uid = '' } = metadata;
  const unobserved = (status?.observedGeneration ?? Number.NaN) < (metadata.generation ?? 0);
  if (workload.ref.kind !== 'Deployment') {
    const revision =
      metadata.annotations?.[DAEMON_SET_REVISION] ?? (status as V1StatefulSetStatus)?.updateRevision;
    return {
      owns: (pod) => pod.owner?.uid === uid,
      isOutdated: (pod) => revision !== undefined && (unobserved || pod.revision !== revision),
    };
  }

  const revisions = new Map<string | undefined, number>();
  const replicaSets = { ...podsOf(workload), type: workloadType('ReplicaSet'), metadataOnly: true };
  await listAll<KubeObject>(api, replicaSets, (replicaSet) => {
    if (controllerOf(replicaSet)?.uid !== uid) return;
    revisions.set(
      replicaSet.metadata?.uid,
      Number(replicaSet.metadata?.annotations?.[DEPLOYMENT_REVISION] ?? 0),
    );
  });
  const newest = Math.max(...revisions.values());
  return {
    owns: (pod) => revisions.has(pod.owner?.uid),
    isOutdated: (pod) => unobserved || revisions.get(pod.owner?.uid) !== newest,
  };
}

/** An operator's chain of owners may pass through anything, so there the selector must be enough. */
const bySelector = (workload: Workload, slots: readonly Slot[]): Ownership => ({
  owns: () => true,
  isOutdated: (pod) => !hasSizeOf(workload, slots, pod),
});

/** Judges by the owner's name, which takes no further right. That is enough for looking at a pod, not for writing. */
export function seemsOwned({ owner }: PodDigest, { kind, name }: WorkloadRef): boolean {
  if (!owner || isCustom({ kind })) return true;
  if (kind !== 'Deployment') return owner.kind === kind && owner.name === name;
  // A ReplicaSet is named after its Deployment and a hash, which has no dash.
  return owner.kind === 'ReplicaSet' && owner.name.slice(0, owner.name.lastIndexOf('-')) === name;
}

/** A value that the resource leaves unset is its operator's to choose. */
export const hasSizeOf = ({ resources }: Workload, slots: readonly Slot[], pod: PodDigest): boolean =>
  differences(
    slots.filter((slot) => resources.has(slotKey(slot))),
    resources,
    pod.shape.resources,
  ).length === 0;

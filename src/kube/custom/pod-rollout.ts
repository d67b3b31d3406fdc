import type { Rollout } from '../../planner/model/observation.ts';
import type { Slot } from '../../sizing/resources.ts';
import type { PodDigest } from '../pods/pods.ts';
import { hasSizeOf } from '../workloads/ownership.ts';
import type { Workload } from '../workloads/workload.ts';

/** How a custom resource's rollout stands. No two operators tell that in the same words, so the pods are asked. */
export class PodRollout {
  #desired = 0;
  /** False once its pods have been seen at rest in another number than its replicas, as with shards. */
  #hasPodsAsReplicas = true;

  of(workload: Workload, slots: readonly Slot[], all: readonly PodDigest[], isOnTrial: boolean): Rollout {
    const pods = all.filter(({ phase }) => phase !== 'finished');
    // A Deployment that only lends its template says nothing of the pods.
    const spec = (workload.custom && workload.object.spec) ?? {};
    const { replicas, paused = false } = spec as { replicas?: number; paused?: boolean };
    const staying = pods.filter(({ phase }) => phase !== 'terminating');
    const total = pods.length;
    const ready = staying.filter((pod) => pod.ready && !pod.nodeLost).length;
    const updated = staying.filter((pod) => hasSizeOf(workload.resources, slots, pod)).length;
    if (!isOnTrial && total > 0 && ready === total) this.#hasPodsAsReplicas = total === replicas;
    // With no count to go by, a pod is missed only while nothing else is going on in an unfinished rollout.
    const mayLackPods = total === 0 || (isOnTrial && ready === total && updated < total);
    const counted = mayLackPods ? Math.max(this.#desired, total, 1) : total;
    this.#desired =
      replicas === 0 || (replicas !== undefined && this.#hasPodsAsReplicas) ? replicas : counted;
    const isOwnedBy = (kind: string) => pods.some(({ owner }) => owner?.kind === kind);
    return {
      controlled: true,
      observed: true,
      indirect: true,
      desired: this.#desired,
      partition: 0,
      firstOrdinal: 0,
      total,
      updated,
      ready,
      available: ready,
      paused: paused || workload.custom?.isHalted === true,
      replacesPods: !paused,
      stopsFirst: true,
      surges: false,
      onEveryNode: isOwnedBy('DaemonSet'),
      ordered: isOwnedBy('StatefulSet'),
      reportsCreationFailures: false,
      creationFailure: undefined,
    };
  }
}

// The little that is kept of each workload that a selector might take.
import { type Scaler, scalersIn, wordsOf } from '../config/input/installed.ts';
import { targetName } from '../config/values/names.ts';
import { placedIn } from '../kube/custom/known-kinds.ts';
import { controllerOf } from '../kube/pods/pods.ts';
import { containersOf } from '../kube/workloads/containers.ts';
import type { WorkloadObject } from '../kube/workloads/workload.ts';
import { type WorkloadRef, workloadId } from '../sizing/resources.ts';

export interface Candidate {
  ref: WorkloadRef;
  labels: Record<string, string> | undefined;
  /** Absent for a custom resource, of which only the metadata is read. */
  containers: readonly string[] | undefined;
  /** What controls it, as in `Prometheus main`. */
  operator: string | undefined;
  /** The scaler that it runs, and the `workloadId` of each workload that the flags of that scaler name. */
  scaler: { tool: string; manages: readonly string[] } | undefined;
}

export const digestCandidate =
  (kind: WorkloadRef['kind']) =>
  (object: WorkloadObject): Candidate | undefined => {
    const { name = '', namespace = '', labels, deletionTimestamp } = object.metadata ?? {};
    if (deletionTimestamp) return undefined;
    const [pod, operator, scalers] = [
      object.spec?.template?.spec,
      controllerOf(object),
      scalersIn({ ...object, kind }),
    ];
    return {
      ref: placedIn({ kind, name }, namespace),
      labels,
      containers: pod && containersOf(pod).map((container) => container.name),
      operator: operator && `${operator.kind} ${operator.name}`,
      scaler: scalers[0] && { tool: scalers[0].tool, manages: scalers.flatMap(workloadsNamedBy) },
    };
  };

/** A variable is taken to stand for the scaler's own namespace, as it does in the usual manifests. */
function workloadsNamedBy({ container, namespace: own = '' }: Scaler): string[] {
  const line = ` ${wordsOf(container).join(' ')}`;
  const flag = (name: string) => new RegExp(` --?${name}[= ]([\\w./,-]+)`).exec(line)?.[1];
  const names = flag('target')?.split(',') ?? [`deployment/${flag('deployment') ?? ''}`];
  return names.flatMap((name) => {
    try {
      return workloadId(placedIn(targetName.parse(name), flag('namespace') ?? own));
    } catch {
      return [];
    }
  });
}

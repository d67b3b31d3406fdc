import { writersOf } from '../kube/containers.ts';
import type { Workload } from '../kube/workload.ts';
import type { WorkloadView } from '../planner/observation.ts';
import { slotsOf, type Target } from '../sizing/policy.ts';
import { ANNOTATION, parseAnnotation } from './annotation.ts';

/** What the planner sees of a workload. Parts that a quiet poll never looks at are worked out on demand. */
export function viewOf({ object, resources }: Workload, target: Target): WorkloadView {
  const { metadata = {} } = object;
  return {
    uid: metadata.uid ?? '',
    resources,
    stored: parseAnnotation(metadata.annotations?.[ANNOTATION], Date.now()),
    get writers() {
      return writersOf(metadata.managedFields, slotsOf(target));
    },
  };
}

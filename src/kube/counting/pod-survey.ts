import type { V1Pod } from '@kubernetes/client-node';
import { PODS } from '../api/calls.ts';
import type { Survey } from '../collections/tally.ts';

/** Keeps the number of containers of each unfinished pod. */
export function surveyPods({ containers }: { containers: boolean }): Survey<V1Pod, number> {
  return {
    collection: {
      type: PODS,
      fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
      metadataOnly: !containers,
    },
    digest: ({ spec }) =>
      (spec?.containers.length ?? 0) +
      (spec?.initContainers?.length ?? 0) +
      (spec?.ephemeralContainers?.length ?? 0),
  };
}

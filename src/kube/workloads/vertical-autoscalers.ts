import type { KubeObject } from '../collections/list.ts';

export const VPA_KIND = 'verticalpodautoscalers.autoscaling.k8s.io';

export interface VpaObject extends KubeObject {
  spec?: { targetRef?: { kind?: string; name?: string }; updatePolicy?: { updateMode?: string } };
}

/** A VerticalPodAutoscaler that sets the resources of a workload's pods. */
export interface ActiveVpa {
  name: string;
  namespace: string;
  /** `Deployment/api` */
  of: string;
}

export const digestVpa = ({ metadata, spec }: VpaObject): ActiveVpa | undefined =>
  spec?.updatePolicy?.updateMode === 'Off'
    ? undefined
    : {
        name: metadata?.name ?? '',
        namespace: metadata?.namespace ?? '',
        of: `${spec?.targetRef?.kind}/${spec?.targetRef?.name}`,
      };

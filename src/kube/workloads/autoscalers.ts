import type { V2HorizontalPodAutoscaler } from '@kubernetes/client-node';
import type { Utilization } from '../../planner/model/observation.ts';
import type { WorkloadRef } from '../../sizing/resources.ts';
import type { Api } from '../api/api.ts';
import { AUTOSCALERS } from '../api/calls.ts';
import { listAll } from '../collections/list.ts';

export interface Autoscaler {
  name: string;
  scales: { kind: string; name: string } | undefined;
  /** Those of its metrics that are use divided by the request. */
  utilizations: Utilization[];
}

/** The HorizontalPodAutoscalers of a namespace. */
export async function listAutoscalers(api: Api, namespace: string): Promise<Autoscaler[]> {
  const found: Autoscaler[] = [];
  await listAll<V2HorizontalPodAutoscaler>(api, { type: AUTOSCALERS, namespace }, ({ metadata, spec }) => {
    const name = metadata?.name ?? '';
    const utilizations = (spec?.metrics ?? []).flatMap(({ resource, containerResource }) => {
      const metric = resource ?? containerResource;
      return metric?.target.type === 'Utilization'
        ? [{ name, resource: metric.name, container: containerResource?.container }]
        : [];
    });
    found.push({ name, scales: spec?.scaleTargetRef, utilizations });
  });
  return found;
}

export const autoscalersOf = (
  api: Api,
  all: readonly Autoscaler[],
  { kind, name }: WorkloadRef,
): Autoscaler[] => all.filter(({ scales }) => scales?.kind === api.typeOf(kind).kind && scales.name === name);

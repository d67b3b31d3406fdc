import type { V1DaemonSet, V1Deployment, V1LabelSelector, V1StatefulSet } from '@kubernetes/client-node';
import { ONE } from '../../sizing/quantity.ts';
import { REPLICAS, type Resources, slotKey, type WorkloadRef } from '../../sizing/resources.ts';
import { type ContainerIndex, containersOf, indexContainers, resourcesOf } from './containers.ts';

export type WorkloadObject = V1Deployment | V1StatefulSet | V1DaemonSet;

export interface Workload {
  ref: WorkloadRef;
  containers: ContainerIndex;
  /** Those of the pod template, and the count of replicas. */
  resources: Resources;
  /** As the server sent it, with any fields that this program has never heard of. */
  object: WorkloadObject;
}

export function describeWorkload(ref: WorkloadRef, object: WorkloadObject): Workload {
  const spec = object.spec?.template?.spec;
  const { replicas } = (object as V1Deployment).spec ?? {};
  const resources = withReplicas(resourcesOf(containersOf(spec)), replicas);
  return { ref, containers: indexContainers(spec), resources, object };
}

export const withReplicas = (resources: Resources, replicas: number | undefined): Resources =>
  replicas === undefined ? resources : new Map(resources).set(slotKey(REPLICAS), BigInt(replicas) * ONE);

/** The workload's label selector in the syntax of a query. */
export function selectorOf({ object }: Workload): string {
  const { matchLabels = {}, matchExpressions = [] }: V1LabelSelector = object.spec?.selector ?? {};
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',');
}

import type { V1Scale } from '@kubernetes/client-node';
import type { WorkloadRef } from '../../sizing/resources.ts';
import type { Api, CallOptions } from '../api/api.ts';
import { type ResourceCall, type ResourceType, workloadCall } from '../api/calls.ts';
import type { Workload, WorkloadObject } from './workload.ts';

export const scaleCall = (
  verb: 'get' | 'update' | 'patch',
  ref: WorkloadRef,
  type?: ResourceType,
): ResourceCall => ({
  ...workloadCall(verb, ref, type),
  subresource: 'scale',
  answerKind: 'Scale',
});

/** As much of a workload as its scale shows: the count and the version, and no annotations and no template. */
export async function readScale(api: Api, ref: WorkloadRef): Promise<WorkloadObject> {
  const { metadata, spec } = await api.object<V1Scale>(scaleCall('get', ref));
  // A count of zero is left out.
  return { kind: 'Scale', metadata, spec: { replicas: spec?.replicas ?? 0, selector: {}, template: {} } };
}

/** Returns the count as it was stored. Fails with 409 if the workload has changed since it was read. */
export async function writeScale(
  api: Api,
  verb: 'update' | 'patch',
  { ref, object }: Workload,
  replicas: number,
  options: Pick<CallOptions, 'dryRun' | 'signal'>,
): Promise<number> {
  const call = scaleCall(verb, ref, api.typeOf(ref.kind));
  const metadata = {
    name: ref.name,
    namespace: call.namespace,
    resourceVersion: object.metadata?.resourceVersion,
  };
  const body = { apiVersion: 'autoscaling/v1', kind: 'Scale', metadata, spec: { replicas } };
  return (await api.object<V1Scale>(call, { ...options, body })).spec?.replicas ?? 0;
}

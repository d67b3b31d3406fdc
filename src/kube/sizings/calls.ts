// Which targets keep their history in a Sizing, and the calls that takes. manifests/chart/files/sizings.yaml defines the kind.
import { crc32 } from 'node:zlib';
import { declaredTargets, type Policy, type Target } from '../../sizing/policy.ts';
import type { WorkloadRef } from '../../sizing/resources.ts';
import type { ResourceCall, ResourceType } from '../api/calls.ts';
import { KNOWN_KINDS } from '../custom/known-kinds.ts';

export const SIZINGS: ResourceType = { group: 'pod-nanny.io', plural: 'sizings', kind: 'Sizing' };
export const SIZING_KIND = 'sizings.pod-nanny.io';

export const usesSizing = ({ observe, isSelected, workload }: Target): boolean =>
  observe || isSelected === true || KNOWN_KINDS[workload.kind]?.copiesMetadata === true;

/** The namespaces in which a policy has Sizings. An empty name stands for all. */
export function sizingNamespacesOf(policy: Policy): string[] {
  const namespaces = new Set(
    declaredTargets(policy)
      .filter(usesSizing)
      .map(({ workload }) => workload.namespace),
  );
  return namespaces.has('') ? [''] : [...namespaces];
}

const LONGEST_NAME = 253;

/** `deployment-api` */
export function sizingNameOf({ kind, name }: WorkloadRef): string {
  const whole = `${kind.toLowerCase()}-${name}`;
  return whole.length <= LONGEST_NAME ? whole : whole.slice(0, LONGEST_NAME - 8) + crc32(whole).toString(16);
}

export const sizingCall = (verb: ResourceCall['verb'], ref: WorkloadRef): ResourceCall => ({
  verb,
  type: SIZINGS,
  namespace: ref.namespace,
  name: ref.name && verb !== 'create' ? sizingNameOf(ref) : undefined,
});

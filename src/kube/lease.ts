import type { V1ObjectMeta } from '@kubernetes/client-node';
import type { Api } from './api/api.ts';
import { LEASES, type ResourceCall } from './api/calls.ts';
import { undefinedIfAbsent } from './api/errors.ts';

export interface Lease {
  metadata: V1ObjectMeta;
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string | undefined;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface LeaseRef {
  namespace: string;
  name: string;
}

export const leaseCall = (
  verb: 'get' | 'create' | 'update',
  { namespace, name }: LeaseRef,
): ResourceCall => ({
  verb,
  type: LEASES,
  namespace,
  name: verb === 'create' ? undefined : name,
});

export const readLease = (api: Api, ref: LeaseRef, signal: AbortSignal): Promise<Lease | undefined> =>
  api.object<Lease>(leaseCall('get', ref), { signal }).catch(undefinedIfAbsent);

/** Creates the Lease, or replaces the version that was read. The answer is 409 if another candidate was faster. */
export function writeLease(
  api: Api,
  ref: LeaseRef,
  read: Lease | undefined,
  spec: Lease['spec'],
  signal: AbortSignal,
): Promise<Lease> {
  const body = { metadata: { name: ref.name }, ...read, spec: { ...read?.spec, ...spec } };
  return api.object(leaseCall(read ? 'update' : 'create', ref), { body, signal });
}

/** Leases take exactly six decimals. */
export const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

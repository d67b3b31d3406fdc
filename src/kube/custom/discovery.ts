import type { V1APIGroup, V1APIResourceList } from '@kubernetes/client-node';
import type { WorkloadRef } from '../../sizing/resources.ts';
import { jsonReader } from '../../transport/body.ts';
import type { Api } from '../api/api.ts';
import { type ResourceType, workloadType } from '../api/calls.ts';
import { ApiError } from '../api/errors.ts';

const read = <T>(api: Api, ...path: string[]) =>
  api
    .read({ verb: 'get', url: `/apis/${path.map(encodeURIComponent).join('/')}` }, {}, () =>
      jsonReader((value) => value as T | null),
    )
    .catch((error) => {
      if (!(error instanceof ApiError && error.code === 404)) throw error;
    });

/** Finds a custom resource's version and scope, and has `api` remember them. If it is not served, it gives what its group does serve. */
export async function discover(
  api: Api,
  kind: WorkloadRef['kind'],
): Promise<ResourceType | { others: string[] }> {
  const { group, plural } = workloadType(kind);
  const { preferredVersion, versions = [] } = (await read<V1APIGroup>(api, group)) ?? {};
  const others = new Set<string>();
  // The version that a group prefers need not have each of its resources.
  for (const version of new Set([preferredVersion, ...versions].flatMap((one) => one?.version ?? []))) {
    const { resources = [] } = (await read<V1APIResourceList>(api, group, version)) ?? {};
    const found = resources.find(({ name }) => name === plural);
    for (const { name } of resources) if (!name.includes('/')) others.add(`${name}.${group}`);
    if (!found) continue;
    const hasScale = resources.some(({ name }) => name === `${plural}/scale`);
    const type = { group, version, plural, kind: found.kind, clusterScoped: !found.namespaced, hasScale };
    api.discovered.set(kind, type);
    return type;
  }
  api.discovered.delete(kind);
  return { others: [...others] };
}

export async function typeOfOwner(
  api: Api,
  { apiVersion, kind }: { apiVersion: string; kind: string },
): Promise<ResourceType> {
  const [version = '', group = ''] = apiVersion.split('/').toReversed();
  const list = group ? await read<V1APIResourceList>(api, group, version).catch(() => undefined) : undefined;
  const found = list?.resources?.find((one) => one.kind === kind && !one.name.includes('/'));
  const plural = found?.name ?? `${kind.toLowerCase()}s`;
  return { group, version, plural, kind, clusterScoped: found ? !found.namespaced : kind === 'Node' };
}

/** How a policy names an owner: `PLURAL.GROUP/NAME`. */
export async function targetOf(api: Api, owner: { apiVersion: string; kind: string; name: string }) {
  const { plural, group } = await typeOfOwner(api, owner);
  return `${plural}.${group}/${owner.name}`;
}

// What a custom resource's `/scale` sets. Several operators have it set shards, and more shards are not more replicas.
import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { isMapping } from '../../util/mapping.ts';
import type { Api } from '../api/api.ts';
import { definitionCall, type ResourceType, remedyFor } from '../api/calls.ts';
import { undefinedIfForbidden, WorkloadError } from '../api/errors.ts';

const REPLICAS = /\.(replicas|replicaCount|instances|size)$/i;

/** The paths of the numbers in a spec that have this value. */
const pathsOf = (value: unknown, count: number, path: string): string[] =>
  isMapping(value)
    ? Object.entries(value).flatMap(([key, part]) =>
        key === 'template' ? [] : pathsOf(part, count, `${path}.${key}`),
      )
    : value === count
      ? [path]
      : [];

/** `scale` is the count that the subresource shows, or else the server's complaint that its field is unset. */
export async function checkScalePath(
  api: Api,
  type: ResourceType,
  spec: unknown,
  scale: number | string,
): Promise<void> {
  type.scalePath ??= (await fromDefinition(api, type)) ?? fromObject(spec, scale);
  const { scalePath, kind } = type;
  if (!scalePath)
    throw new WorkloadError(
      `it cannot be told whether the scale of a ${kind} sets replicas, and not shards; ${remedyFor(definitionCall(type), 'system:serviceaccount:')}`,
    );
  if (!REPLICAS.test(scalePath) || /shard/i.test(scalePath))
    throw new WorkloadError(
      `the scale of a ${kind} sets ${scalePath.slice(1)}, which is not a count of replicas; take replicas out of its target`,
    );
}

async function fromDefinition(api: Api, type: ResourceType): Promise<string | undefined> {
  const definition = await api
    .object<V1CustomResourceDefinition>(definitionCall(type))
    .catch(undefinedIfForbidden);
  return definition?.spec.versions.find(({ name }) => name === type.version)?.subresources?.scale
    ?.specReplicasPath;
}

function fromObject(spec: unknown, scale: number | string): string | undefined {
  if (typeof scale === 'string') return /"(\.spec\.[^"]+)"/.exec(scale)?.[1];
  const paths = pathsOf(spec, scale, '.spec');
  // A kind with a pod template has `spec.replicas` mean what a Deployment's does.
  if (isMapping(spec) && isMapping(spec.template) && paths.includes('.spec.replicas'))
    return '.spec.replicas';
  return paths.length === 1 ? paths[0] : undefined;
}

import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Api } from './api/api.ts';
import { CONFIG_MAPS, type ResourceCall } from './api/calls.ts';
import { undefinedIfAbsent } from './api/errors.ts';

export const configMapCall = (verb: 'get' | 'create', namespace: string, name: string): ResourceCall => ({
  verb,
  type: CONFIG_MAPS,
  namespace,
  name: verb === 'get' ? name : undefined,
});

/** Its data, or `undefined` if the server says that there is no such ConfigMap. */
export async function readConfigMap(
  api: Api,
  namespace: string,
  name: string,
): Promise<Record<string, string> | undefined> {
  const configMap = await api
    .object<V1ConfigMap>(configMapCall('get', namespace, name))
    .catch(undefinedIfAbsent);
  return configMap && (configMap.data ?? {});
}

/** Fails with 409 if someone else has just created it. */
export async function createConfigMap(
  api: Api,
  namespace: string,
  name: string,
  data: Record<string, string>,
): Promise<void> {
  await api.object(configMapCall('create', namespace, name), { body: { metadata: { name }, data } });
}

import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Api } from './api.ts';
import { CONFIG_MAPS, type ResourceCall } from './calls.ts';
import { undefinedIfAbsent } from './errors.ts';

export const configMapCall = (namespace: string, name: string): ResourceCall => ({
  verb: 'get',
  type: CONFIG_MAPS,
  namespace,
  name,
});

/** The text under a key; `undefined` if there is no such ConfigMap or key. */
export async function readConfigMapKey(
  api: Api,
  namespace: string,
  name: string,
  key: string,
): Promise<string | undefined> {
  const configMap = await api.object<V1ConfigMap>(configMapCall(namespace, name)).catch(undefinedIfAbsent);
  return configMap?.data?.[key];
}

export const configMap = (name, data, namespace = undefined) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});

/** A Deployment that runs a scaler, with the ConfigMap of its name mounted at /etc/config if `mounts` is set. */
export function scalerManifest(
  name,
  command,
  { mounts = false, namespace = undefined, container = {} } = {},
) {
  const labels = { app: name };
  const env = ['MY_POD_NAMESPACE', 'MY_NAMESPACE'].map((variable) => ({
    name: variable,
    valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } },
  }));
  const volumeMounts = mounts ? [{ name: 'config', mountPath: '/etc/config' }] : undefined;
  const spec = {
    containers: [
      { name: 'scaler', image: 'example.invalid/scaler', command, env, volumeMounts, ...container },
    ],
    volumes: mounts ? [{ name: 'config', configMap: { name } }] : undefined,
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

export const asYaml = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');

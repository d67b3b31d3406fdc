// CRDs, and a small operator that turns each custom resource into a workload.
import { setTimeout as sleep } from 'node:timers/promises';
import { container } from './objects.ts';
import { until } from './wait.ts';

const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

export async function installCrd(
  cluster,
  name,
  kind,
  { version = 'v1', scope = 'Namespaced', scales = undefined, spec = OPEN } = {},
) {
  const [, plural, group] = /^(\w+)\.(.*)/.exec(name);
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec, status: OPEN } } };
  const scale = scales && { specReplicasPath: scales, statusReplicasPath: '.status.replicas' };
  await cluster.call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    // The server wants this of a group under k8s.io.
    metadata: { name, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
    spec: {
      group,
      scope,
      names: { plural, kind },
      versions: [{ name: version, served: true, storage: true, schema, subresources: { scale } }],
    },
  });
  const root = `/apis/${group}/${version}`;
  await until(`the CRD ${name}`, async () =>
    (await cluster.call('GET', root).catch(() => ({}))).resources?.some((one) => one.name === plural),
  );

  return async function create(namespace, objectName, ownSpec) {
    const collection = `${root}${scope === 'Namespaced' ? `/namespaces/${namespace.name}` : ''}/${plural}`;
    const apiVersion = `${group}/${version}`;
    await cluster.call('POST', collection, {
      apiVersion,
      kind,
      metadata: { name: objectName },
      spec: ownSpec,
    });
    const read = () => cluster.call('GET', `${collection}/${objectName}`);
    return {
      path: `${collection}/${objectName}`,
      read,
      spec: async () => (await read()).spec,
      edit: (patch, manager = 'person') =>
        cluster.call(
          'PATCH',
          `${collection}/${objectName}?fieldManager=${manager}`,
          { spec: patch },
          'application/merge-patch+json',
        ),
    };
  };
}

/** Keeps a workload as `describe` makes it from the resource's spec, and undoes whatever else is written to it. */
export function runOperator(cluster, namespace, resource, describe) {
  const operator = {
    stopped: false,
    async stop() {
      operator.stopped = true;
      await loop;
    },
  };
  const loop = (async () => {
    for (; !operator.stopped; await sleep(200)) {
      const { apiVersion, kind: ownerKind, metadata, spec } = await resource.read();
      const {
        kind = 'StatefulSet',
        name = 'addon',
        labels,
        replicas = spec.replicas,
        main,
        pod = {},
      } = await describe(spec);
      const path = `/apis/apps/v1/namespaces/${namespace.name}/${kind.toLowerCase()}s/${name}?fieldManager=operator&force=true`;
      const owner = { apiVersion, kind: ownerKind, name: metadata.name, uid: metadata.uid, controller: true };
      const template = {
        metadata: { labels },
        spec: { ...pod, containers: [{ ...container(main.name), ...main }] },
      };
      const workload = {
        apiVersion: 'apps/v1',
        kind,
        metadata: { name, labels, ownerReferences: [owner] },
        spec: { ...(kind !== 'DaemonSet' && { replicas }), selector: { matchLabels: labels }, template },
      };
      await cluster.call('PATCH', path, workload, 'application/apply-patch+yaml');
    }
  })();
  return operator;
}

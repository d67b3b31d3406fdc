import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Api } from '../../src/kube/api/api.ts';
import { digestPods, resizePod } from '../../src/kube/pods/pods.ts';
import { clientFor } from '../../src/kube/workloads/workload-client.ts';
import { MILLI } from '../../src/sizing/quantity.ts';
import { Agent } from '../../src/transport/agent.ts';
import { both, container, rule } from '../support/objects.ts';
import { setScene, useCluster } from '../support/scene.ts';

const cluster = useCluster();
const SEED = { seed: 11, numRuns: 40 };

function apiAs({ token }) {
  const identify = async () => ({ headers: { authorization: `Bearer ${token}` } });
  const times = { requestTimeoutMs: 30_000, connectTimeoutMs: 30_000, pingTimeoutMs: 30_000 };
  return new Api(
    new Agent(
      { server: new URL(cluster.url), ca: () => cluster.pki.ca.cert, identify },
      { userAgent: 'test', ...times },
    ),
  );
}

/** A pod spec whose containers come in any order, and new CPU values for some of them, in any other order. */
const specAndChanges = fc
  .shuffledSubarray(['zeta', 'middle', 'alpha', 'beta', 'omega', 'main'], { minLength: 2 })
  .chain((names) =>
    fc.tuple(
      fc.constant(names),
      fc.integer({ min: 1, max: names.length }),
      fc.shuffledSubarray(names, { minLength: 1 }),
      fc.integer({ min: 11, max: 999 }),
    ),
  )
  .map(([names, regular, resized, millicores]) => {
    const make = (rest) => (name) =>
      container(name, both({ cpu: '10m', memory: '7Mi' }), { env: [{ name: 'B' }, { name: 'A' }], ...rest });
    const to = BigInt(millicores) * MILLI;
    return {
      spec: {
        containers: names.slice(0, regular).map(make({})),
        initContainers: names.slice(regular).map(make({ restartPolicy: 'Always' })),
      },
      changes: resized.flatMap((name) =>
        ['limits', 'requests'].map((field) => ({ container: name, field, resource: 'cpu', to })),
      ),
      /** Makes the same changes in a spec from the server. */
      edit({ containers, initContainers = [] }) {
        for (const one of [...containers, ...initContainers].filter(({ name }) => resized.includes(name)))
          one.resources = both({ cpu: `${millicores}m`, memory: '7Mi' });
      },
    };
  });

test.each(['patch', 'update'])(
  'a %s of a template changes the managed values and nothing else',
  async (verb) => {
    const { namespace, account } = await setScene(cluster, {
      rules: [rule('deployments', `get ${verb}`, 'apps')],
      workload: null,
    });
    const api = apiAs(account);
    let serial = 0;
    const property = fc.asyncProperty(specAndChanges, async ({ spec, changes, edit }) => {
      const name = `addon-${++serial}`;
      const addon = await namespace.createWorkload({ name, pod: spec });
      const expected = (await addon.read()).spec;
      edit(expected.template.spec);
      const client = await clientFor(api, { kind: 'Deployment', namespace: namespace.name, name });
      await client.write(await client.read(), { changes, annotations: {} });
      expect((await addon.read()).spec).toEqual(expected);
    });
    await fc.assert(property, SEED);
  },
);

test('a resize of a pod changes the managed values and nothing else', async () => {
  const { namespace, account } = await setScene(cluster, {
    rules: [rule('pods/resize', 'patch')],
    workload: null,
  });
  const api = apiAs(account);
  let serial = 0;
  const property = fc.asyncProperty(specAndChanges, async ({ spec, changes, edit }) => {
    const name = `pod-${++serial}`;
    await namespace.createPod(name, { spec });
    const read = () => cluster.call('GET', `${namespace.core}/pods/${name}`);
    const pod = await read();
    await resizePod(api, namespace.name, digestPods(changes)(pod), changes, {});
    edit(pod.spec);
    expect((await read()).spec).toEqual(pod.spec);
  });
  await fc.assert(property, SEED);
});

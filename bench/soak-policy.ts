// The soak's third nanny: one policy that resizes in place, scales, rolls back, and follows many workloads by watching.
import { policyFile } from '../test/support/fixtures.ts';
import { playKubelet } from '../test/support/kubelet.ts';
import { both, byValue } from '../test/support/objects.ts';
import { scratchFile } from '../test/support/scratch.ts';
import { range, until } from '../test/support/wait.ts';

const PATIENCE_MS = 180_000;
const RESTING = range(0, 20).map((index) => `resting-${index}`);
const [GOOD, NEEDED] = ['64Mi', '48Mi'];
/** One is OOM-killed. A kubelet would not apply such a size in place, so the other only turns unready. */
const FRAGILE = {
  'fragile-template': { base: '32Mi', resizeMode: 'recreate' },
  'fragile-in-place': { base: '56Mi', resizeMode: 'in-place', rolloutTimeout: '2s' },
};

/** The millicores or replicas that a workload should have at this count of nodes. */
export const wantedOf = (name, nodes) => (name.startsWith('resting') ? Math.ceil(nodes / 10) : nodes);

const sizing = (name, main, rest = {}) => ({ workload: `deployment/${name}`, containers: { main }, ...rest });
const TARGETS = [
  sizing('in-place', { cpu: { perNode: '1m' } }, { resizeMode: 'in-place', rolloutTimeout: '1s' }),
  { workload: 'deployment/scaled', replicas: { nodesPerReplica: 1 } },
  ...RESTING.map((name) => sizing(name, { cpu: { step: '1m', nodesPerStep: 10 } })),
  // The OOM guard would remember the kill of the last addon of that name.
  ...Object.entries(FRAGILE).map(([name, { base, ...settings }]) =>
    sizing(name, { memory: { base } }, { ...settings, optional: true, oomGuard: '0s' }),
  ),
].map((target) => ({ threshold: target.containers && 0, ...target }));

export async function setPolicyScene(cluster, namespace) {
  // Whoever plays the cluster's part waits out a server that is down.
  const call = async (...args) => {
    const attempt = () =>
      cluster.call(...args).then(
        (answer) => ({ answer }),
        (error) => [404, 409].includes(error.status) && { error },
      );
    const { answer, error } = await until(`an answer to ${args.slice(0, 2)}`, attempt, PATIENCE_MS, 200);
    if (error) throw error;
    return answer;
  };
  const pods = async (name = undefined) =>
    (await call('GET', `${namespace.core}/pods${name ? `?labelSelector=app=${name}` : ''}`)).items;
  Object.assign(playKubelet({ call }, { core: namespace.core, pods }), {
    needsMemory: NEEDED,
    isReady: ({ spec }) => spec.containers[0].resources.limits?.memory !== FRAGILE['fragile-in-place'].base,
  });

  await namespace.createWorkload({ name: 'in-place', resources: both({ cpu: '1m' }), spec: { replicas: 2 } });
  // A Deployment that is born paused makes no pods.
  const scaled = await namespace.createWorkload({ name: 'scaled', spec: { paused: true } });
  const resting = [];
  for (const name of RESTING) resting.push(await namespace.createWorkload({ name, spec: { replicas: 0 } }));

  const apps = `/apis/apps/v1/namespaces/${namespace.name}`;
  const template = (await resting[0].read()).spec.template;
  /** No garbage collector runs here, and a controller that lags may make again what was removed. */
  async function removeOrphans(name) {
    let owners = [await call('GET', `${apps}/deployments/${name}`)];
    const collections = [`${apps}/replicasets`, `${namespace.core}/pods`];
    // Pods are listed first, so that the owner of each is in the later list.
    const [ownPods, replicaSets] = [
      await pods(name),
      await call('GET', `${collections[0]}?labelSelector=app=${name}`),
    ];
    for (const [index, objects] of [replicaSets.items, ownPods].entries()) {
      const isOwned = ({ metadata }) =>
        owners.some((owner) => owner.metadata.uid === metadata.ownerReferences[0].uid);
      for (const { metadata } of objects.filter((object) => !isOwned(object))) {
        const preconditions = { uid: metadata.uid };
        await call('DELETE', `${collections[index]}/${metadata.name}`, { preconditions }).catch(ifDoneBefore);
      }
      owners = objects.filter(isOwned);
    }
  }

  /** Makes a healthy addon, lets the nanny give it too little memory, and waits until it is healthy again. */
  async function breakAndMend(name) {
    const [path, labels] = [`${apps}/deployments/${name}`, { app: name }];
    const containers = [{ ...template.spec.containers[0], resources: both({ memory: GOOD }) }];
    await call('POST', `${apps}/deployments`, {
      metadata: { name, annotations: { 'pod-nanny/paused': 'true' } },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    }).catch(ifDoneBefore);
    const isHealthy = async () => {
      await removeOrphans(name);
      const [{ status }, [pod, ...others]] = [await call('GET', path), await pods(name)];
      const isGood = byValue(pod?.spec.containers[0].resources).limits?.memory === GOOD;
      return (
        status.readyReplicas === 1 && others.length === 0 && isGood && pod.status.containerStatuses?.[0].ready
      );
    };
    const isBounded = async () =>
      (await call('GET', path)).metadata.annotations['pod-nanny/resizes']?.includes('"bounds"');
    const describe = async () => JSON.stringify([await call('GET', path), await pods(name)], withoutFields);
    await until(async () => `${name} to run: ${await describe()}`, isHealthy, PATIENCE_MS, 200);
    await call('PATCH', path, { metadata: { annotations: { 'pod-nanny/paused': null } } });
    await until(
      async () => `${name} to be rolled back: ${await describe()}`,
      async () => (await isBounded()) && isHealthy(),
      PATIENCE_MS,
      200,
    );
    await call('DELETE', path).catch(ifDoneBefore);
  }

  const rollbacks = Object.fromEntries(Object.keys(FRAGILE).map((name) => [name, 0]));
  let [breaking, breakers] = [false, []];
  return {
    flags: [`--policy=${scratchFile(policyFile(TARGETS))}`],
    targets: TARGETS.length,
    /** Those on the workloads and on a fragile addon's pods may be open at one stocktaking and not at another. */
    passingWatches: 2,
    rollbacks,
    startBreaking() {
      breaking = true;
      breakers = Object.keys(FRAGILE).map(async (name) => {
        for (; breaking; rollbacks[name]++) await breakAndMend(name);
      });
    },
    async stopBreaking() {
      breaking = false;
      await Promise.all(breakers);
    },
    async isSettled(nodes) {
      const cpus = (await pods('in-place')).map(({ spec }) => spec.containers[0].resources.requests.cpu);
      const others = await Promise.all(resting.map((addon) => addon.cpu()));
      return (
        `${cpus}` === `${nodes}m,${nodes}m` &&
        (await scaled.read()).spec.replicas === nodes &&
        others.every((cpu) => cpu === `${wantedOf('resting', nodes)}m`)
      );
    },
  };
}

const withoutFields = (key, value) => (key === 'managedFields' ? undefined : value);

/** A request that is repeated may have been carried out the first time. */
function ifDoneBefore(error) {
  if (error.status !== 404 && error.status !== 409) throw error;
}

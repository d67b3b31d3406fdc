// What the targets of one policy share, and what they must not do to each other.
import { expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { PATCH_WORKLOADS, rule, setNodes } from '../support/objects.ts';
import { setScene, useCluster } from '../support/scene.ts';
import { mountedVolume, scratchFile } from '../support/scratch.ts';
import { inParallel, range, until } from '../support/wait.ts';
import { installWebhook } from '../support/webhook.ts';

const cluster = useCluster();
const target = (name, cpu = { base: '100m', perNode: '10m' }) => ({
  workload: `deployment/${name}`,
  containers: { main: { cpu } },
});
const counting = ({ url }) => url.includes('/nodes');

async function crowdedScene(count, options = {}) {
  const scene = await setScene(cluster, options);
  const names = range(0, count).map((index) => `addon-${index}`);
  const addons = [];
  await inParallel(names, async (name) => addons.push(await scene.namespace.createWorkload({ name })));
  return {
    ...scene,
    addons,
    policy: `--policy=${scratchFile(policyFile(names.map((name) => target(name))))}`,
  };
}

test('a target that waited for a slot is sized by a count from after the wait', async () => {
  const { start, namespace, addon, addons, policy } = await crowdedScene(40);
  const [released, asked] = [Promise.withResolvers(), []];
  await installWebhook(cluster, namespace, addon, ({ spec }) => {
    asked.push(spec.template.spec.containers[0].resources.requests.cpu);
    return released.promise;
  });
  start(policy);
  await until('every slot to be taken', () => asked.length === 16);
  await setNodes(cluster, 9);
  // The count that they were given is good for a second at most.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  released.resolve([]);
  for (const each of addons) await each.untilCpu('190m');
  expect(asked.filter((cpu) => cpu === '130m')).toHaveLength(16);
});

test('throttled targets share one census and one log line', async () => {
  const { start, proxy, addons, policy } = await crowdedScene(40, { via: 'api' });
  let turn = 0;
  proxy.intercept = (exchange) =>
    !counting(exchange) && exchange.refuse(429, { 'retry-after': `${1 + (turn++ % 3)}` });
  const nanny = start(policy, '--poll-period=10000');
  await nanny.polls(120, 'error_getting_resources');
  const seconds = (proxy.requests.at(-1).at - proxy.requests[0].at) / 1000;
  expect(proxy.requests.filter(counting).length).toBeLessThanOrEqual(1 + seconds / 5);
  expect(nanny.logs().filter(({ level }) => level === 'error')).toHaveLength(1);

  proxy.intercept = undefined;
  for (const addon of addons) await addon.untilCpu('130m');
  await nanny.untilLog(/recovered/);
  expect(nanny.logs(/recovered/)).toHaveLength(1);
});

test('a reload leaves the polls of unchanged targets alone, and no series of a removed one', async () => {
  const rules = [rule('nodes', 'list watch'), PATCH_WORKLOADS];
  const { start, proxy, addon, namespace } = await setScene(cluster, { via: 'api', rules });
  await namespace.createWorkload({ name: 'removed' });
  const added = await namespace.createWorkload({ name: 'added' });
  const released = Promise.withResolvers();
  proxy.intercept = ({ url }) => /deployments\/(addon|removed)/.test(url) && released.promise;
  const volume = mountedVolume({ policy: policyFile([target('addon'), target('removed')]) });
  const nanny = start(`--policy=${volume.path}/policy`);
  await until(
    'both reads',
    () => proxy.requests.filter(({ url }) => url.includes('/deployments/')).length === 2,
  );

  volume.update({ policy: policyFile([target('addon'), target('added', { perCore: '1m' })]) });
  await added.untilCpu('12m');
  released.resolve(false);
  await addon.untilCpu('130m');
  await nanny.polls(6);
  expect(nanny.logs().filter(({ level }) => level !== 'info')).toEqual([]);
  expect((await nanny.get('/metrics')).text).not.toContain('removed');
  expect(proxy.requests.filter(({ method, url }) => method === 'PATCH' && url.includes('removed'))).toEqual(
    [],
  );
});

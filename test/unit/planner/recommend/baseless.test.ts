// Learning with no formula, through the planner.
import { expect, test } from 'vitest';
import { formatQuantity } from '../../../../src/sizing/quantity.ts';
import { MI } from '../../../simulation/sizes.ts';
import { policyOf, sized } from '../../../support/fixtures.ts';
import { HOUR, MINUTE, planningScene } from '../../../support/planning.ts';

/** The addon has these resources and uses so many MiB. `sizesIn` polls, and gives each size that it was given. */
async function sceneWith(resources, uses, keys = {}, settings = {}) {
  const memory = { learn: 'both', max: '8Gi', ...keys };
  const { targets } = await policyOf([
    { workload: 'deployment/addon', containers: { main: { memory } }, ...settings },
  ]);
  const { cluster, nanny } = await planningScene(targets[0]);
  cluster.create(sized(resources, 'main'));
  cluster.needs.memory = BigInt(uses) * MI;
  const present = () =>
    ['requests', 'limits']
      .map((field) => cluster.workload.resources.get(`main ${field}.memory`))
      .map((value) => (value === undefined ? 'none' : formatQuantity(value, 'memory')))
      .join('/');
  function sizesIn(milliseconds) {
    const sizes = [present()];
    nanny.pollFor(milliseconds, MINUTE, () => sizes.at(-1) === present() || sizes.push(present()));
    return sizes.slice(1);
  }
  return { cluster, sizesIn };
}
const having = (request, limit) => ({
  requests: { memory: request },
  ...(limit && { limits: { memory: limit } }),
});

test('with no samples nothing changes, whatever its bounds and its rule for the limit', async () => {
  const { cluster, sizesIn } = await sceneWith(having('256Mi', '16Gi'), 100, {
    min: '512Mi',
    limit: 'equal',
  });
  cluster.metrics = 'missing';
  expect(sizesIn(30 * HOUR)).toEqual([]);
});

test('a comfortable container is left alone for a day, and a first shrink takes half and stands for a day', async () => {
  const { sizesIn } = await sceneWith(having('2Gi', '4Gi'), 200, { limit: 'learn' });
  expect(sizesIn(23 * HOUR)).toEqual([]);
  expect(sizesIn(24 * HOUR)).toEqual(['1Gi/2Gi']);
  expect(sizesIn(48 * HOUR)).toEqual(['206Mi/600Mi']);
});

test('headroom alone restarts nothing on the first day', async () => {
  const { sizesIn } = await sceneWith(having('256Mi', '300Mi'), 200, { limit: 'learn' });
  expect(sizesIn(23 * HOUR)).toEqual([]);
  expect(sizesIn(3 * HOUR)).toEqual(['206Mi/600Mi']);
});

test.each([
  ['no limit gets none', having('100Mi'), {}, ['550Mi/none']],
  [
    'no limit gets one after a day, if the policy says so',
    having('100Mi'),
    { limit: 'learn' },
    ['515Mi/none', '515Mi/1500Mi'],
  ],
  ['nothing at all gets a request', {}, {}, ['550Mi/none']],
  [
    'a limit that is its request stays Guaranteed',
    { limits: { memory: '510Mi' } },
    {},
    [expect.stringMatching(/^(\d+Mi)\/\1$/)],
  ],
  ['a limit that is kept stays', having('100Mi', '1Gi'), { limit: 'keep' }, ['550Mi/1Gi']],
])('a container that is short and has %s', async (_, resources, keys, sizes) => {
  expect((await sceneWith(resources, 500, keys)).sizesIn(30 * HOUR)).toEqual(sizes);
});

test('a maximum cuts nothing to less than it needs', async () => {
  const { sizesIn } = await sceneWith(having('1000Mi', '1000Mi'), 850, { max: '600Mi' });
  for (const size of sizesIn(72 * HOUR)) expect(Number.parseInt(size, 10)).toBeGreaterThan(900);
  expect(sizesIn(24 * HOUR)).toEqual([]);
});

test('a size that a team gives it on the first day is the new start', async () => {
  const { cluster, sizesIn } = await sceneWith(having('256Mi', '1Gi'), 200);
  sizesIn(HOUR);
  cluster.create(sized(having('3Gi', '4Gi'), 'main'));
  expect(sizesIn(12 * HOUR)).toEqual([]);
});

test('it grows out of an OOM loop', async () => {
  const { cluster, sizesIn } = await sceneWith(having('100Mi', '200Mi'), 300);
  expect(sizesIn(HOUR)[0]).toBe('100Mi/300Mi');
  expect(cluster.pods.map(({ ready }) => ready)).toEqual([true]);
});

test('with learn: up it never shrinks', async () => {
  expect((await sceneWith(having('2Gi', '4Gi'), 200, { learn: 'up' })).sizesIn(72 * HOUR)).toEqual([]);
});

test('in place, it takes the same steps', async () => {
  const { cluster, sizesIn } = await sceneWith(having('2Gi', '4Gi'), 200, {}, { resizeMode: 'in-place' });
  sizesIn(30 * HOUR);
  expect(cluster.pods[0].enacted).toEqual(sized(having('1Gi', '2Gi'), 'main'));
});

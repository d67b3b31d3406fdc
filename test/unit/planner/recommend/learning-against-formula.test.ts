// Learning never leaves an addon worse off than its formula would, on the model cluster.
import { describe, expect, test } from 'vitest';
import { MILLI, parseQuantity } from '../../../../src/sizing/quantity.ts';
import { CPU_LIMIT, MI, memoryOf } from '../../../simulation/sizes.ts';
import { agedAnnotation, policyOf, readFixture } from '../../../support/fixtures.ts';
import { HOUR, MINUTE, planningScene } from '../../../support/planning.ts';

const DAY = 24 * HOUR;
const learning = (memory, mode = 'up') => [
  `--memory=${memory}`,
  '--max-memory=8Gi',
  `--learn-memory=${mode}`,
];
const sizeOf = ({ workload }, key = 'main limits.memory') => Number(workload.resources.get(key) / MI);
const isRunning = ({ pods }) => pods.length > 0 && pods.every(({ ready }) => ready);
const writes = (said) => said.filter((line) => line.includes('->'));

describe('growth that does not fit is cut down', () => {
  test.each(['Deployment', 'Recreate', 'StatefulSet'])(
    'a %s that was sized ahead of a node still gets what its formula wants',
    async (style) => {
      const { cluster, nanny } = await planningScene([...learning('200Mi'), '--extra-memory=10Mi'], {
        style,
        values: { memory: '300Mi' },
      });
      cluster.room.free = 1250n * MI;
      const grow = () => {
        cluster.nodes = Math.min(100, cluster.nodes + 2);
        cluster.uses.memory = BigInt(150 + 8 * cluster.nodes) * MI;
      };
      nanny.pollFor(3 * HOUR, MINUTE, grow);
      expect(sizeOf(cluster)).toBeGreaterThanOrEqual(1200);
      expect(isRunning(cluster)).toBe(true);
    },
  );

  test.each([
    ['a quota', (cluster) => Object.assign(cluster, { quota: 1800n * MI })],
    [
      'a quota that it may not read',
      (cluster) => Object.assign(cluster, { quota: 1800n * MI, may: { pods: true } }),
    ],
    ['a small node', ({ room }) => Object.assign(room, { node: 1300n * MI })],
    ['a full node', ({ room }) => Object.assign(room, { free: 1300n * MI })],
  ])('the step out of an OOM loop finds room under %s', async (_, confine) => {
    const { cluster, nanny } = await planningScene(learning('1000Mi'), {
      style: 'Recreate',
      values: { memory: '1000Mi' },
      metrics: 'missing',
    });
    confine(cluster);
    cluster.needs.memory = 1100n * MI;
    nanny.pollFor(HOUR);
    expect(isRunning(cluster)).toBe(true);
    expect(writes(nanny.pollFor(3 * DAY, HOUR))).toEqual([]);
  });
});

describe('a container gets its memory back', () => {
  test.each([
    ['learning', learning('2000Mi', 'both')],
    ['a formula', ['--memory=269Mi']],
  ])('if it crashes with the reason Error, hours after %s has shrunk it', async (_, flags) => {
    const { cluster, nanny } = await planningScene(flags, {
      values: { memory: '2000Mi' },
      uses: { memory: 200n * MI },
    });
    nanny.pollFor(DAY + 6 * HOUR, 5 * MINUTE);
    expect(sizeOf(cluster)).toBeLessThan(300);
    cluster.needs.heap = 800n * MI;
    nanny.pollFor(HOUR);
    expect([sizeOf(cluster), isRunning(cluster), nanny.conditions]).toEqual([2000, true, ['rolled-back']]);
  });

  test('if it is evicted for memory above a lowered request', async () => {
    const { cluster, nanny } = await planningScene([...learning('1000Mi', 'both'), '--memory-limit=learn'], {
      uses: { memory: 100n * MI },
    });
    nanny.pollFor(DAY + 2 * HOUR, 5 * MINUTE);
    expect(sizeOf(cluster, 'main requests.memory')).toBe(103);
    const message = 'The node was low on resource: memory. Container main was using 250Mi, request is 103Mi.';
    cluster.evict(cluster.pods[0], message);
    cluster.startMs = MINUTE;
    nanny.pollFor(10 * MINUTE);
    expect(sizeOf(cluster, 'main requests.memory')).toBe(1000);
  });
});

describe('with a weekly window', () => {
  const windowed = async (traits) => {
    const memory = { base: '100Mi', perNode: '20Mi', max: '8Gi', learn: 'both' };
    const maintenanceWindows = [{ schedule: '0 2 * * sat', duration: '2h' }];
    const policy = await policyOf([
      { workload: 'deployment/addon', maintenanceWindows, containers: { main: { memory } } },
    ]);
    return planningScene(policy.targets[0], traits);
  };

  test('it is sized for the week, and not for the night', async () => {
    const { cluster, nanny } = await windowed({ values: { memory: '1Gi' } });
    let kills = 0;
    nanny.pollFor(30 * DAY, 10 * MINUTE, () => {
      const date = new Date(cluster.now);
      cluster.nodes = date.getUTCDay() % 6 > 0 && date.getUTCHours() > 8 ? 40 : 10;
      cluster.needs.memory = BigInt(50 + 15 * cluster.nodes) * MI;
      kills += cluster.pods.filter(({ oomLoop }) => oomLoop).length;
    });
    expect([kills, sizeOf(cluster) < 900]).toEqual([0, true]);
  });

  test('a kill of long ago lets no restart through', async () => {
    const { cluster, nanny, startNanny } = await windowed({ values: { memory: '300Mi' } });
    cluster.oomKill(cluster.pods[0]);
    cluster.advance(20 * DAY);
    cluster.nodes = 30;
    expect([...new Set([nanny, await startNanny()].flatMap((one) => one.pollFor(HOUR)))]).toEqual([
      'maintenance-window',
    ]);
  });
});

describe('CPU', () => {
  const cpu = (...more) => ['--cpu=1000m', '--max-cpu=4', '--learn-cpu=both', ...more];
  const settled = async (flags, traits = {}) => {
    const scene = await planningScene(flags, {
      values: { cpu: '1000m' },
      uses: { cpu: 300n * MILLI },
      ...traits,
    });
    scene.nanny.pollFor(3 * DAY, 5 * MINUTE);
    const { resources } = scene.cluster.workload;
    return {
      ...scene,
      sizes: ['main requests.cpu', CPU_LIMIT].map((key) => Number(resources.get(key) / MILLI)),
    };
  };

  test("a limit goes below the formula's only if a min is given", async () => {
    expect((await settled(cpu())).sizes).toEqual([345, 1000]);
    expect((await settled(cpu('--min-cpu=100m'))).sizes[1]).toBeLessThan(400);
  });

  test('a request that an autoscaler divides by is not lowered, and the autoscaler is named', async () => {
    const { sizes, nanny } = await settled(cpu(), { autoscalers: [{ name: 'by-cpu', resource: 'cpu' }] });
    expect(sizes).toEqual([1000, 1000]);
    expect(nanny.status.conditions).toMatchObject([{ message: expect.stringContaining('by-cpu') }]);
  });

  test('steady use settles on one size, which status calls right', async () => {
    const { nanny } = await settled(cpu('--min-cpu=100m'));
    expect(nanny.pollFor(30 * DAY, 20 * MINUTE)).toEqual(['kept']);
    expect(nanny.status.values.map(({ isTolerated }) => isTolerated)).toEqual([true, true]);
  });
});

test('growth of half a percent a day is followed for four months with no kill and no complaint', async () => {
  const { cluster, nanny } = await planningScene(learning('256Mi', 'both'));
  const [startedAt, troubles] = [cluster.now, new Set()];
  nanny.pollFor(120 * DAY, 30 * MINUTE, () => {
    cluster.needs.memory = BigInt(Math.round(200 * 1.005 ** ((cluster.now - startedAt) / DAY))) * MI;
    for (const { type } of nanny.status?.conditions ?? []) troubles.add(type);
  });
  expect([...troubles]).toEqual(['on-trial']);
});

test('a loop raises a limit that has its own formula, and leaves the request alone', async () => {
  const memory = { base: '100Mi', max: '4Gi', learn: 'up', limit: { base: '1Gi' } };
  const { targets } = await policyOf([{ workload: 'deployment/addon', containers: { main: { memory } } }]);
  const { cluster, nanny } = await planningScene(targets[0], { metrics: 'missing' });
  nanny.pollFor(10 * MINUTE);
  cluster.needs.memory = 1100n * MI;
  nanny.pollFor(HOUR);
  expect([sizeOf(cluster, 'main requests.memory'), sizeOf(cluster)]).toEqual([100, 2048]);
});

test('a size that it finds is not shrunk before the first sample', async () => {
  const { cluster, nanny } = await planningScene(learning('100Mi'), {
    values: { memory: '342Mi' },
    metrics: "a stranger's",
    uses: { memory: 280n * MI },
  });
  expect(nanny.pollFor(2 * MINUTE)).toEqual(['first-sample']);
  cluster.metrics = 'truthful';
  nanny.pollFor(HOUR);
  expect(sizeOf(cluster)).toBe(342);
});

test('a workload that is made anew keeps what was learnt of it', async () => {
  const { cluster, nanny } = await planningScene(learning('100Mi'), { values: { memory: '600Mi' } });
  cluster.needs.memory = 280n * MI;
  nanny.pollFor(HOUR);
  const learnt = sizeOf(cluster);
  cluster.create(cluster.workload.resources);
  expect(writes(nanny.pollFor(HOUR))).toEqual([]);
  expect([learnt > 280, learnt < 400, nanny.conditions]).toEqual([true, true, []]);
});

test.each([
  ['stale', 'the samples are 1h old'],
  ['from the future', 'ahead of its clock'],
  ['zero', 'zero, or far above the limit'],
  ["a stranger's", 'has no sample of main in pod'],
])('it says that samples which are %s teach nothing', async (metrics, why) => {
  const { nanny } = await planningScene(learning('256Mi'), { metrics });
  nanny.pollFor(10 * MINUTE);
  expect(nanny.status.conditions).toEqual([{ type: 'no-usage', message: expect.stringContaining(why) }]);
});

test('a time of forgetting that lies in the future does not turn growth off', async () => {
  const { cluster, nanny } = await planningScene(learning('256Mi'), { metrics: 'missing' });
  cluster.writeTemplate('person', [], JSON.stringify({ v: 1, forgottenAt: cluster.now + 400 * DAY }));
  nanny.pollFor(MINUTE);
  cluster.needs.memory = 300n * MI;
  nanny.pollFor(10 * MINUTE);
  expect(sizeOf(cluster)).toBe(512);
});

test.each(readFixture('released/learnt.jsonl'))(
  'what commit 15ef792 has learnt is carried over: $what',
  async ({ flags, now, nodes, memory, annotation }) => {
    const { cluster, nanny } = await planningScene(flags, { values: { memory }, nodes, metrics: 'missing' });
    cluster.writeTemplate('pod-nanny', [], agedAnnotation(annotation, now - cluster.now));
    nanny.pollFor(2 * DAY, 10 * MINUTE);
    const times = Number(memoryOf(cluster.workload.resources)) / Number(parseQuantity(memory));
    expect([times > 0.9, times < 1.1]).toEqual([true, true]);
    expect(nanny.state.history.learnt.get('main memory').hours).toBe(
      JSON.parse(annotation).learnt['main memory'].hours,
    );
  },
);

// Troubles that are not the size's fault. None may undo a size, or keep the addon from growing.
import { describe, expect, test } from 'vitest';
import { MILLI } from '../../../../src/sizing/quantity.ts';
import { OUTAGES, PLENTY } from '../../../simulation/model.ts';
import { MI, memoryOf } from '../../../simulation/sizes.ts';
import { HOUR, MINUTE, planningScene, SECOND } from '../../../support/planning.ts';

const MEMORY = ['--memory=200Mi', '--extra-memory=10Mi'];
const IN_PLACE = '--resize-mode=in-place';
const GROW = 'template: limits.memory 256Mi -> 300Mi';
const SHRINK_CPU = 'template: limits.cpu 50m -> 20m';

const runningAt = (cluster) => cluster.pods.map(({ ready, enacted }) => ready && memoryOf(enacted) / MI);

describe.each(['Deployment', 'Recreate'])('with the strategy of a %s', (style) => {
  test.each(Object.keys(OUTAGES))(
    'a %s that refuses every pod is reported, and bounds nothing',
    async (name) => {
      const { cluster, nanny } = await planningScene(MEMORY, { style });
      cluster.outage = OUTAGES[name];
      expect(nanny.pollFor(20 * MINUTE)).toEqual([GROW, 'kept']);
      expect(nanny.status.conditions).toContainEqual({
        type: 'stalled',
        message: expect.stringContaining(OUTAGES[name]),
      });
      Object.assign(cluster, { outage: undefined, nodes: 20 });
      nanny.pollFor(10 * MINUTE);
      expect([runningAt(cluster), nanny.conditions]).toEqual([[400n], []]);
    },
  );

  test.each(['ContainerCreating', 'PodInitializing'])(
    'a pod that waits in %s is reported, and blames no size',
    async (reason) => {
      const { cluster, nanny } = await planningScene(['--cpu=20m'], { style });
      cluster.startsWaitFor = reason;
      expect(nanny.pollFor(HOUR)).toEqual([SHRINK_CPU, 'kept']);
      expect(nanny.status.conditions).toContainEqual({
        type: 'stalled',
        message: expect.stringContaining(reason),
      });
    },
  );
});

test('a StatefulSet with minReadySeconds may be scaled up during the trial', async () => {
  const { cluster, nanny } = await planningScene(MEMORY, {
    style: 'StatefulSet',
    replicas: 2,
    minReadyMs: 2 * MINUTE,
  });
  expect(nanny.pollFor(30 * SECOND)[0]).toBe(GROW);
  cluster.replicas = 5;
  expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  expect(runningAt(cluster)).toEqual(Array(5).fill(300n));
});

describe('in place', () => {
  test.each([
    ['static CPU manager', MEMORY, 300n],
    ['page cache', ['--memory=200Mi'], 200n],
  ])('a refusal for the %s leads to a new pod', async (verdict, flags, size) => {
    const { cluster, nanny } = await planningScene([...flags, '--resize-mode=in-place-or-recreate'], {
      style: 'DaemonSet',
      verdict,
    });
    nanny.pollFor(30 * MINUTE);
    expect([runningAt(cluster), nanny.state.history.backoffs]).toEqual([[size], []]);
  });

  test('a pod that has been healthy may be unready for a poll', async () => {
    const { cluster, nanny } = await planningScene(['--cpu=20m', IN_PLACE]);
    nanny.pollFor(30 * MINUTE);
    cluster.pods[0].unreadyUntil = cluster.now + 10 * SECOND;
    expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  });
});

test('growth out of an OOM loop waits for a node', async () => {
  const room = { limitRange: PLENTY, node: PLENTY, free: 280n * MI };
  const { cluster, nanny } = await planningScene(MEMORY, {
    needs: { memory: 290n * MI },
    room,
    style: 'Recreate',
  });
  expect(nanny.pollFor(HOUR)).toEqual([GROW, 'kept']);
  room.free = PLENTY;
  nanny.pollFor(MINUTE);
  expect(runningAt(cluster)).toEqual([300n]);
});

test('a failure does not block the policy that corrects it during a pause', async () => {
  const { cluster, nanny, startNanny } = await planningScene(['--cpu=20m'], {
    needs: { cpu: 30n * MILLI },
    style: 'Recreate',
  });
  nanny.pollFor(20 * SECOND);
  cluster.workload.pause = { until: Number.POSITIVE_INFINITY };
  nanny.pollFor(10 * MINUTE);
  const corrected = await startNanny('--cpu=40m');
  corrected.pollFor(MINUTE);
  cluster.workload.pause = undefined;
  expect(corrected.pollFor(HOUR)).toEqual(['template: limits.cpu 20m -> 40m', 'kept']);
});

test.each([
  ['at once', true, 2 * MINUTE],
  ['within minutes, if it cannot be read', false, 6 * MINUTE],
])('a quota that is raised lets growth through %s', async (_, limits, withinMs) => {
  const may = { pods: true, limits: false };
  const { cluster, nanny } = await planningScene(MEMORY, { may, style: 'Recreate' });
  // It is lowered between the nanny's look and the new pod.
  may.limits = limits;
  nanny.pollFor(10 * SECOND);
  cluster.quota = 280n * MI;
  expect(nanny.pollFor(MINUTE)).toContain('template: limits.memory 300Mi -> 256Mi');
  cluster.quota = 1024n * MI;
  expect(nanny.pollFor(withinMs)).toContain(GROW);
});

describe('preflight', () => {
  test.each([
    ['Recreate', 290, 'blocked'],
    ['Recreate', 300, GROW],
    ['Deployment', 555, 'blocked'],
    ['Deployment', 556, GROW],
    ['SurgingDaemonSet', 555, 'blocked'],
  ])('a %s under a quota of %s MiB: %s', async (style, quota, said) => {
    const { nanny } = await planningScene(MEMORY, { style, quota: BigInt(quota) * MI });
    expect(nanny.poll()).toBe(said);
  });

  test('a pod that is missing needs room for all of its size', async () => {
    const { cluster, nanny } = await planningScene(MEMORY, {
      style: 'Recreate',
      replicas: 2,
      quota: 550n * MI,
    });
    cluster.deletePod(cluster.pods[0]);
    expect(nanny.poll()).toBe('blocked');
  });

  test.each(['DaemonSet', 'SurgingDaemonSet'])('a %s is not given more than a node has', async (style) => {
    const room = { limitRange: PLENTY, node: 280n * MI, free: PLENTY };
    const { nanny } = await planningScene(MEMORY, { style, room });
    expect([nanny.poll(), nanny.conditions]).toEqual(['blocked', ['blocked']]);
  });
});

test('a trial ends when someone else edits the template', async () => {
  const { cluster, nanny } = await planningScene(['--cpu=20m'], { style: 'Recreate' });
  nanny.pollFor(20 * SECOND);
  // The new image needs more, which is for its author to see to.
  Object.assign(cluster.workload, { image: 'bad', version: cluster.workload.version + 1 });
  cluster.needs = { cpu: 30n * MILLI };
  cluster.moves = false;
  expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  expect(nanny.state.history.revisions[0].status.phase).toBe('Superseded');
});

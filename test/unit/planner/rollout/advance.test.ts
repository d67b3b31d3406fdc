import { describe, expect, test } from 'vitest';
import { parsePause } from '../../../../src/reconcile/pause.ts';
import { MILLI } from '../../../../src/sizing/quantity.ts';
import { MI } from '../../../simulation/sizes.ts';
import { HOUR, MINUTE, planningScene, SECOND } from '../../../support/planning.ts';

const MEMORY = ['--memory=100Mi', '--extra-memory=10Mi'];
const [SHRINK, UNDO] = ['template: limits.memory 256Mi -> 200Mi', 'template: limits.memory 200Mi -> 256Mi'];
const needing = (memory, cpu = 0n) => ({ needs: { memory: memory * MI, cpu: cpu * MILLI } });

describe('a bound', () => {
  test('lasts a day, then two, then four, through restarts', async () => {
    const { cluster, startNanny } = await planningScene(MEMORY, needing(210n));
    for (const days of [1, 2, 4]) {
      expect((await startNanny()).pollFor(MINUTE)).toEqual(expect.arrayContaining([SHRINK, UNDO]));
      cluster.advance(days * 24 * HOUR - 2 * MINUTE);
      expect((await startNanny()).poll()).toBe('rollback');
      cluster.advance(2 * MINUTE);
    }
  });

  test('leaves the other direction free, and ends with the policy', async () => {
    const { cluster, nanny, startNanny } = await planningScene([...MEMORY, '--oom-guard=0'], needing(210n));
    nanny.pollFor(10 * MINUTE);
    cluster.nodes = 20;
    expect(nanny.pollFor(10 * MINUTE)[0]).toBe('template: limits.memory 256Mi -> 300Mi');
    cluster.nodes = 10;
    expect(nanny.pollFor(10 * MINUTE)).toEqual(['template: limits.memory 300Mi -> 256Mi', 'rollback']);
    expect((await startNanny('--memory=120Mi')).poll()).toBe('template: limits.memory 256Mi -> 220Mi');
  });
});

test.each([
  [50 * MINUTE, UNDO],
  [61 * MINUTE, 'kept'],
])('an OOM kill %i ms after memory was lowered, long after the trial, gives: %s', async (afterMs, said) => {
  const { cluster, nanny, startNanny } = await planningScene(MEMORY);
  expect([nanny.pollFor(afterMs), nanny.conditions]).toEqual([[SHRINK, 'kept'], []]);
  cluster.oomKill(cluster.pods[0]);
  expect((await startNanny()).poll()).toBe(said);
});

test('a size that was still on trial is not the one to go back to', async () => {
  const { cluster, nanny } = await planningScene(MEMORY, needing(150n));
  nanny.pollFor(40 * SECOND);
  cluster.nodes = 1;
  expect(nanny.pollFor(MINUTE)).toContain('template: limits.memory 110Mi -> 256Mi');
});

test.each(['StatefulSet', 'DaemonSet', 'Recreate'])(
  'a %s whose pods cannot be created is rolled back in seconds',
  async (style) => {
    const may = { pods: true };
    const { cluster, nanny } = await planningScene(['--memory=1Gi'], { style, may, quota: 512n * MI });
    expect(nanny.pollFor(MINUTE)).toContain('template: limits.memory 1Gi -> 256Mi');
    expect(cluster.pods).toMatchObject([{ ready: true }]);
  },
);

describe('no blame falls on the size', () => {
  const CPU = ['--cpu=20m'];
  test.each([
    [
      'for a workload that was already failing',
      (cluster) => Object.assign(cluster, needing(0n, 999n)).advance(HOUR),
      () => {},
    ],
    [
      'for a dead node',
      () => {},
      (cluster) => cluster.update(cluster.pods[0], { nodeLost: true, ready: false }),
    ],
    [
      'for a start that takes just under the timeout',
      (cluster) => Object.assign(cluster, { startMs: 290 * SECOND }),
      () => {},
    ],
  ])('%s', async (_, before, during) => {
    const { cluster, nanny } = await planningScene(CPU, { style: 'Recreate' });
    before(cluster);
    expect(nanny.pollFor(20 * SECOND)[0]).toBe('template: limits.cpu 50m -> 20m');
    during(cluster);
    expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  });

  test('for a drain, after which the pod starts slowly again', async () => {
    const { cluster, nanny } = await planningScene(CPU, { style: 'Recreate', startMs: 4 * MINUTE });
    nanny.pollFor(3 * MINUTE);
    cluster.pods = [];
    expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  });
});

test('a pod that is still starting does not spare a size its trial', async () => {
  const { cluster, nanny } = await planningScene(['--cpu=20m'], {
    style: 'Recreate',
    startMs: MINUTE,
    ...needing(0n, 30n),
  });
  cluster.pods = [];
  cluster.advance(SECOND);
  expect(nanny.pollFor(6 * MINUTE)).toContain('template: limits.cpu 20m -> 50m');
});

describe('one change at a time', () => {
  const rolling = async () => {
    const scene = await planningScene(['--memory=200Mi', '--extra-memory=10Mi'], {
      style: 'DaemonSet',
      replicas: 5,
      startMs: 2 * MINUTE,
    });
    scene.nanny.pollFor(20 * SECOND);
    scene.cluster.nodes = 11;
    return scene;
  };

  test('the next waits no longer than the timeout', async () => {
    const { nanny } = await rolling();
    expect(nanny.pollFor(280 * SECOND)).toEqual(['rollout']);
    expect(nanny.pollFor(10 * SECOND)).toEqual(['template: limits.memory 300Mi -> 310Mi']);
  });

  test('more memory for a killed container does not wait', async () => {
    const { cluster, nanny } = await rolling();
    cluster.oomKill(cluster.pods[0]);
    expect(nanny.pollFor(10 * SECOND)).toEqual(['template: limits.memory 300Mi -> 310Mi']);
  });

  test('its own surge pod causes no resize, and other pods do', async () => {
    const { cluster, nanny } = await planningScene([
      '--cpu=0',
      '--extra-cpu=1m',
      '--use-metrics',
      '--scaling-mode=container-proportional',
    ]);
    const pollAt = (pods) => {
      cluster.advance(20 * SECOND);
      return nanny.poll({ counts: { pods } });
    };
    expect([100, 101, 101, 101, 101, 100].map(pollAt).slice(1)).toEqual([
      ...Array(4).fill('rollout'),
      'kept',
    ]);
    expect(pollAt(102)).toBe('template: limits.cpu 100m -> 102m');
  });
});

describe('in place', () => {
  const IN_PLACE = [...MEMORY, '--resize-mode=in-place-or-recreate'];

  test('the others wait for a shrunk canary to stay ready', async () => {
    const { nanny } = await planningScene(IN_PLACE, { replicas: 2 });
    const shrink = 'pod: limits.memory 256Mi -> 200Mi';
    expect(nanny.pollFor(30 * SECOND)).toEqual([shrink, 'pacing', shrink]);
  });

  test('an OOM kill takes every pod back, after a restart too', async () => {
    const { cluster, nanny, startNanny } = await planningScene(IN_PLACE, { replicas: 2 });
    nanny.pollFor(10 * MINUTE);
    cluster.oomKill(cluster.pods[0]);
    expect((await startNanny()).poll()).toBe(Array(2).fill('pod: limits.memory 200Mi -> 256Mi').join('; '));
  });

  test('a failed fallback goes back to what the pods ran at, and not to the old template', async () => {
    const { cluster, nanny } = await planningScene(IN_PLACE, {
      style: 'Recreate',
      values: { memory: '64Mi' },
    });
    cluster.room.free = 256n * MI;
    nanny.pollFor(10 * MINUTE);
    cluster.nodes = 20;
    expect(nanny.pollFor(10 * MINUTE)).toContain('template: limits.memory 300Mi -> 200Mi');
  });
});

test('a pause of over a day becomes a warning', async () => {
  const { cluster, nanny } = await planningScene(MEMORY);
  cluster.workload.pause = parsePause('true');
  expect([nanny.poll(), nanny.status.conditions]).toMatchObject(['paused', [{ routine: true }]]);
  cluster.advance(24 * HOUR);
  expect([nanny.poll(), nanny.status.conditions]).toMatchObject([
    'paused',
    [{ routine: false, message: expect.stringContaining('over a day') }],
  ]);
});

test.each([
  ['false', undefined],
  [' True ', { until: Number.POSITIVE_INFINITY }],
  ['1970-01-01T01:00:01+01:00', { until: 1000 }],
  ['1970-01-01 00:01Z', { until: MINUTE }],
  ['2030-01-01T00:00:00', { until: Number.POSITIVE_INFINITY, unreadable: '"2030-01-01T00:00:00"' }],
  ['', { until: Number.POSITIVE_INFINITY, unreadable: '""' }],
])('the pause %j', (text, pause) => expect(parsePause(text)).toEqual(pause));

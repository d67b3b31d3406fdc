// Sizes that the addon cannot run at. Each must go, whatever else happens meanwhile.

import { describe, expect, test } from 'vitest';
import { planResume } from '../../../../src/planner/history/intervention.ts';
import { formatAnnotation, parseAnnotation } from '../../../../src/reconcile/annotation/annotation.ts';
import { MILLI } from '../../../../src/sizing/quantity.ts';
import { OUTAGES, PLENTY } from '../../../simulation/model.ts';
import { MI, memoryOf } from '../../../simulation/sizes.ts';
import { sized } from '../../../support/fixtures.ts';
import { both } from '../../../support/objects.ts';
import { HOUR, MINUTE, planningScene, SECOND } from '../../../support/planning.ts';

const CPU = ['--cpu=10m', '--extra-cpu=1m'];
const [SHRINK, PUT_BACK] = ['template: limits.cpu 50m -> 20m', 'template: limits.cpu 20m -> 50m'];
const NEEDS_CPU = { needs: { cpu: 30n * MILLI } };
const IN_PLACE = '--resize-mode=in-place';
const FOR_EVER = { until: Number.POSITIVE_INFINITY };

const isUp = ({ pods, replicas }) => pods.length === replicas && pods.every(({ ready }) => ready);

test('a second shrink does not hide the first', async () => {
  const { cluster, nanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'StatefulSet', replicas: 3 });
  expect(nanny.pollFor(290 * SECOND)[0]).toBe(SHRINK);
  cluster.nodes = 5;
  expect(nanny.pollFor(15 * MINUTE).join()).toMatch(/20m -> 15m.*15m -> 50m/);
  expect(isUp(cluster)).toBe(true);
});

test('a second nanny may resize another container during the trial', async () => {
  const side = { cpu: '10m', memory: '64Mi' };
  const { cluster, nanny, startNanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate', side });
  const other = await startNanny('--container=side', '--cpu=30m');
  expect(nanny.pollFor(MINUTE)[0]).toBe(SHRINK);
  expect(other.poll()).toBe('side: limits.cpu 10m -> 40m');
  expect(nanny.pollFor(10 * MINUTE)).toContain(PUT_BACK);
  expect(isUp(cluster)).toBe(true);
});

test.each([
  ['is paused for two days', { moves: false }, { moves: true }],
  ['is scaled to 0 and back', { replicas: 0 }, { replicas: 1 }],
  ['already has a ReplicaFailure', { outage: OUTAGES.webhook }, { outage: undefined }],
])('a size is judged when its pod comes, if the Deployment %s', async (_, first, later) => {
  const { cluster, nanny, startNanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate' });
  Object.assign(cluster, first).pods = first.outage ? [] : cluster.pods;
  expect(nanny.pollFor(10 * MINUTE)).toEqual([SHRINK, 'kept']);
  cluster.advance(48 * HOUR);
  Object.assign(cluster, later);
  expect((await startNanny()).pollFor(10 * MINUTE)).toContain(PUT_BACK);
  expect(isUp(cluster)).toBe(true);
});

test.each(['Deployment', 'StatefulSet', 'DaemonSet'])(
  'too little ephemeral storage is taken back from a %s',
  async (style) => {
    const values = { cpu: '50m', memory: '256Mi', 'ephemeral-storage': '100Mi' };
    const { nanny } = await planningScene(['--storage=10Mi'], {
      style,
      values,
      needs: { storage: 50n * MI },
    });
    expect(nanny.pollFor(5 * MINUTE)).toContain('template: limits.ephemeral-storage 10Mi -> 100Mi');
  },
);

test("a DaemonSet's first pod does not speak for its last", async () => {
  const { cluster, nanny } = await planningScene(CPU, {
    style: 'DaemonSet',
    replicas: 3,
    needs: { lastPodCpu: 30n * MILLI },
  });
  expect(nanny.pollFor(15 * MINUTE)).toContain(PUT_BACK);
  expect(isUp(cluster)).toBe(true);
});

test("a StatefulSet's missing pod is reported when pods at a failed size hold its quota", async () => {
  const { cluster, nanny } = await planningScene(['--memory=1Gi'], {
    style: 'StatefulSet',
    replicas: 3,
    may: { pods: true },
    quota: 1600n * MI,
  });
  for (let poll = 0; poll < 60 && !/1Gi -> 256Mi/.test(nanny.pollFor(10 * SECOND)); poll++);
  cluster.quota = 1400n * MI;
  // By then the size has been tried once more, and its rollback is overdue.
  nanny.pollFor(12 * MINUTE);
  expect(cluster.pods.map(({ ready }) => ready)).toEqual([true, true]);
  expect(nanny.status.conditions).toContainEqual({
    type: 'stuck-pod',
    message: expect.stringContaining('holds its quota'),
  });
});

test('the refused surge pods of a DaemonSet are noticed', async () => {
  const { nanny } = await planningScene(['--memory=1Gi'], {
    style: 'SurgingDaemonSet',
    may: { pods: true },
    quota: 600n * MI,
  });
  expect(nanny.pollFor(7 * MINUTE)).toContain('template: limits.memory 1Gi -> 256Mi');
});

describe('in place', () => {
  test('a pod in an OOM loop follows a larger one, whose shrink its kills hold back', async () => {
    const { cluster, nanny } = await planningScene(['--memory=1Gi', '--resize-mode=in-place-or-recreate'], {
      replicas: 2,
    });
    cluster.needs.memory = 700n * MI;
    const roomy = new Map([...cluster.pods[0].resources, ...sized(both({ memory: '2Gi' }), 'main')]);
    Object.assign(cluster.pods[0], { resources: roomy, enacted: roomy });
    cluster.advance(MINUTE);
    nanny.pollFor(15 * MINUTE);
    expect(isUp(cluster)).toBe(true);
  });

  test('a restarted nanny knows the last good size', async () => {
    const values = { cpu: '50m', memory: '128Mi' };
    const { cluster, nanny, startNanny } = await planningScene(
      ['--memory=0', '--extra-memory=10Mi', IN_PLACE],
      { values, nodes: 50 },
    );
    nanny.pollFor(10 * MINUTE);
    cluster.nodes = 30;
    expect(nanny.pollFor(10 * MINUTE)[0]).toBe('pod: limits.memory 500Mi -> 300Mi');
    const restarted = await startNanny();
    cluster.oomKill(cluster.pods[0]);
    expect(restarted.pollFor(MINUTE)[0]).toBe('pod: limits.memory 300Mi -> 500Mi');
  });

  test("the API server's NodeCapacity counts as Infeasible", async () => {
    const room = { limitRange: PLENTY, node: 300n * MI, free: PLENTY };
    const { cluster, nanny } = await planningScene(['--memory=1Gi', IN_PLACE], {
      style: 'DaemonSet',
      room,
      checksCapacity: true,
    });
    expect(nanny.pollFor(HOUR).at(-1)).toBe('rollback');
    expect(nanny.state.history.backoffs[0]).toMatchObject({ kind: 'ceiling', cause: 'Size' });
    expect(memoryOf(cluster.pods[0].resources)).toBe(256n * MI);
  });
});

test.each(['recreate', 'in-place'])(
  'an edit of the CPU formula does not retry a fatal memory size (%s)',
  async (mode) => {
    const flags = ['--memory=200Mi', '--cpu=50m', '--oom-guard=10m', `--resize-mode=${mode}`];
    const { cluster, nanny, startNanny } = await planningScene(flags);
    nanny.pollFor(2 * MINUTE);
    cluster.oomKill(cluster.pods[0]);
    nanny.pollFor(HOUR);
    expect((await startNanny('--cpu=60m')).pollFor(HOUR).join()).toMatch(
      /^\w+: limits.cpu 50m -> 60m,rollback$/,
    );
  },
);

test('a rollback needs no count', async () => {
  const { cluster, nanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate' });
  nanny.pollFor(MINUTE);
  cluster.advance(5 * MINUTE);
  expect(nanny.poll({ nodes: null })).toBe(PUT_BACK);
});

describe("a StatefulSet's stuck pod", () => {
  /** Stops at the rollback. */
  async function stuck(traits) {
    const scene = await planningScene(CPU, { ...NEEDS_CPU, style: 'StatefulSet', replicas: 2, ...traits });
    for (let poll = 0; poll < 60 && scene.nanny.pollFor(10 * SECOND)[0] !== PUT_BACK; poll++);
    expect(scene.nanny.state.history.revisions[0].reason).toBe('Rollback');
    return scene;
  }

  test('is evicted', async () => {
    const { cluster, nanny } = await stuck();
    expect(nanny.pollFor(MINUTE)[0]).toBe('evict');
    expect(isUp(cluster)).toBe(true);
  });

  test('is not evicted during a pause', async () => {
    const { cluster, nanny } = await stuck();
    cluster.workload.pause = FOR_EVER;
    expect(nanny.pollFor(10 * MINUTE)).not.toContain('evict');
    expect(nanny.conditions).toContain('stuck-pod');
  });

  test('is reported if a PodDisruptionBudget keeps it', async () => {
    const { nanny } = await stuck({ hasDisruptionBudget: true });
    nanny.pollFor(2 * MINUTE);
    expect(nanny.status.conditions).toContainEqual({
      type: 'stuck-pod',
      message: expect.stringContaining('disruption budget'),
    });
  });

  test('is reported, and not evicted, below a partition', async () => {
    const { cluster, nanny } = await stuck();
    cluster.partition = 2;
    expect(nanny.pollFor(10 * MINUTE)).not.toContain('evict');
    expect(nanny.status.conditions).toContainEqual({
      type: 'stuck-pod',
      message: expect.stringContaining('partition'),
    });
  });
});

describe('a history that is lost', () => {
  async function afterFailure(spoil) {
    const scene = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate' });
    scene.nanny.pollFor(10 * MINUTE);
    const spoilt = spoil(scene.cluster.workload.annotation);
    scene.cluster.writeTemplate('someone', [], spoilt);
    expect(scene.nanny.poll()).toBe('rollback');
    return { ...scene, spoilt, events: scene.nanny.status.events };
  }

  test.each([
    ['deleted', () => ''],
    ['damaged', (text) => text.slice(0, 99)],
  ])('is restored, with a warning that it was %s', async (word, spoil) => {
    const { events, startNanny } = await afterFailure(spoil);
    expect(events).toEqual([{ kind: 'history-lost', message: expect.stringMatching(`${word}.*restored`) }]);
    expect((await startNanny()).poll()).toBe('rollback');
  });

  test('to a newer version is never overwritten', async () => {
    const { cluster, nanny, spoilt, events } = await afterFailure((text) => text.replace('"v":1', '"v":2'));
    expect(events).toEqual([{ kind: 'history-lost', message: expect.stringContaining('newer') }]);
    cluster.nodes = 90;
    expect(nanny.pollFor(10 * MINUTE)[0]).toBe('template: limits.cpu 50m -> 100m');
    expect(cluster.workload.annotation).toBe(spoilt);
    expect(nanny.actions).toEqual([]);
  });

  test('to a clock that ran ahead still holds its floor', async () => {
    const { cluster, nanny, startNanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate' });
    nanny.pollFor(10 * MINUTE);
    cluster.writeTemplate('someone', [], cluster.workload.annotation.replace(/\b18(\d{11})\b/g, '19$1'));
    const restarted = await startNanny();
    expect([restarted.poll(), restarted.status.events]).toEqual([
      'rollback',
      [{ kind: 'history-lost', message: expect.stringContaining('ahead') }],
    ]);
  });
});

test('by the status alone, a size fails however seldom the nanny polls', async () => {
  const { cluster, nanny } = await planningScene(CPU, { ...NEEDS_CPU, style: 'Recreate', may: {} });
  const said = [1, 2, 3, 4].map(
    () => [nanny.poll(), cluster.advance(SECOND), cluster.advance(5 * MINUTE)][0],
  );
  expect(said).toContain(PUT_BACK);
});

test('after a pause and a raise by hand, it does not return to a size that it saw loop', async () => {
  const { cluster, nanny, startNanny } = await planningScene([
    '--memory=246Mi',
    '--extra-memory=1Mi',
    '--oom-guard=0',
  ]);
  cluster.needs.memory = 300n * MI;
  nanny.pollFor(MINUTE);
  cluster.workload.pause = { until: Number.POSITIVE_INFINITY };
  const raised = ['limits', 'requests'].map((field) => ({
    container: 'main',
    field,
    resource: 'memory',
    to: 600n * MI,
  }));
  cluster.writeTemplate('kubectl-set', raised);
  nanny.pollFor(MINUTE);
  const { history } = parseAnnotation(cluster.workload.annotation, cluster.now);
  cluster.workload.pause = undefined;
  cluster.writeTemplate('person', [], formatAnnotation(planResume(history, cluster.now)));
  expect((await startNanny()).pollFor(48 * HOUR, HOUR)).toEqual(['oom-guard']);
  expect((await startNanny('--memory=390Mi')).pollFor(MINUTE)[0]).toBe(
    'template: limits.memory 600Mi -> 400Mi',
  );
});

test('a first limit that is rolled back leaves its request, and a larger one may be tried', async () => {
  const { cluster, nanny } = await planningScene(['--memory=0', '--extra-memory=10Mi', '--oom-guard=0'], {
    values: { cpu: '1' },
  });
  cluster.needs.memory = 150n * MI;
  nanny.pollFor(10 * MINUTE);
  expect(
    ['limits', 'requests'].map((field) => cluster.workload.resources.get(`main ${field}.memory`)),
  ).toEqual([undefined, 100n * MI]);
  expect(nanny.status.conditions[0].message).toMatch(
    /formula, limits.memory of main is not set to 100Mi or less$/,
  );
  cluster.nodes = 20;
  expect(nanny.pollFor(10 * MINUTE)).toEqual(['template: limits.memory unset -> 200Mi', 'kept']);
});

// What a rollback blames, where it goes back to, and what it leaves on trial.
import { describe, expect, test } from 'vitest';
import { MILLI } from '../../../../src/sizing/quantity.ts';
import { MI } from '../../../simulation/sizes.ts';
import { HOUR, MINUTE, planningScene, SECOND } from '../../../support/planning.ts';

const MEMORY = ['--memory=100Mi', '--extra-memory=10Mi'];
const needing = (memory, cpu = 0n) => ({ needs: { memory: memory * MI, cpu: cpu * MILLI } });
const writesIn = (said) => said.filter((line) => line.includes('->'));

describe('of a template', () => {
  test('keeps the values that it leaves alone on trial', async () => {
    const { cluster, nanny } = await planningScene([...MEMORY, '--cpu=20m'], {
      style: 'Recreate',
      ...needing(210n, 30n),
    });
    expect(writesIn(nanny.pollFor(10 * MINUTE))).toEqual([
      'template: limits.cpu 50m -> 20m, limits.memory 256Mi -> 200Mi',
      'template: limits.memory 200Mi -> 256Mi',
      'template: limits.cpu 20m -> 50m',
    ]);
    expect(cluster.pods).toMatchObject([{ ready: true }]);
  });

  test('never goes back to a size that no pod ran at, even after a later trial has passed', async () => {
    const { cluster, nanny, startNanny } = await planningScene(['--memory=0', '--extra-memory=50Mi']);
    cluster.room.free = 400n * MI;
    nanny.pollFor(MINUTE);
    cluster.nodes = 6;
    expect(writesIn(nanny.pollFor(10 * MINUTE))).toEqual(['template: limits.memory 500Mi -> 300Mi']);
    cluster.oomKill(cluster.pods[0]);
    expect((await startNanny()).poll()).toBe('kept');
  });

  test('goes back one step for one kill, and not through every recent lowering', async () => {
    const { cluster, nanny } = await planningScene(MEMORY, { style: 'StatefulSet', ...needing(150n) });
    nanny.pollFor(10 * MINUTE);
    cluster.nodes = 1;
    expect(writesIn(nanny.pollFor(10 * MINUTE))).toEqual([
      'template: limits.memory 200Mi -> 110Mi',
      'template: limits.memory 110Mi -> 200Mi',
    ]);
  });

  test('takes back only the resource that a quota names', async () => {
    const { cluster, nanny } = await planningScene(['--memory=1Gi', '--cpu=90m'], {
      quota: 512n * MI,
      may: { pods: true },
    });
    const said = nanny.pollFor(20 * SECOND);
    // The controller has seen the rollback, and has yet to clear its complaint.
    cluster.observedVersion = cluster.workload.version;
    expect(writesIn([...said, nanny.poll(), ...nanny.pollFor(4 * MINUTE)])).toEqual([
      'template: limits.cpu 50m -> 90m, limits.memory 256Mi -> 1Gi',
      'template: limits.memory 1Gi -> 256Mi',
    ]);
  });
});

describe('by the status alone, there is none', () => {
  const slow = { may: {}, style: 'StatefulSet', replicas: 3, startMs: 4 * MINUTE };

  test('while the rollout waits for an earlier pod to start', async () => {
    const { cluster, nanny } = await planningScene(['--cpu=10m', '--extra-cpu=1m'], slow);
    nanny.pollFor(5 * MINUTE);
    cluster.nodes = 11;
    expect(writesIn(nanny.pollFor(HOUR))).toEqual(['template: limits.cpu 20m -> 21m']);
  });

  test('if the only pod that has proven the size is drained', async () => {
    const { cluster, nanny } = await planningScene(['--cpu=20m'], slow);
    nanny.pollFor(6 * MINUTE);
    cluster.pods = cluster.pods.filter((pod) => cluster.isOutdated(pod) || !pod.ready);
    expect(nanny.pollFor(HOUR)).toEqual(['kept']);
  });
});

describe('in place', () => {
  const IN_PLACE = '--resize-mode=in-place';

  test('a pod that was still starting is put back too', async () => {
    const { cluster, nanny } = await planningScene(['--cpu=20m', IN_PLACE], {
      startMs: MINUTE,
      ...needing(0n, 30n),
    });
    cluster.pods = [];
    expect(writesIn(nanny.pollFor(10 * MINUTE))).toEqual([
      'pod: limits.cpu 50m -> 20m',
      'pod: limits.cpu 20m -> 50m',
    ]);
  });

  test('a refusal of memory does not bound CPU', async () => {
    const { nanny } = await planningScene(['--memory=1Gi', '--cpu=90m', IN_PLACE], { quota: 512n * MI });
    expect(writesIn(nanny.pollFor(4 * MINUTE)).at(-1)).toBe('pod: limits.cpu 50m -> 90m');
  });

  test('two pods that are each refused their way back are not tried on every poll', async () => {
    const { cluster, nanny } = await planningScene([...MEMORY, '--cpu=0', '--extra-cpu=5m', IN_PLACE], {
      replicas: 2,
    });
    nanny.pollFor(10 * MINUTE);
    cluster.oomKill(cluster.pods[1]);
    cluster.quota = 1n;
    let attempts = 0;
    for (let poll = 0; poll < 360; poll++) {
      cluster.advance(10 * SECOND);
      nanny.poll();
      attempts += nanny.actions.filter(({ rollback }) => rollback).length;
    }
    expect(attempts).toBeGreaterThan(2);
    expect(attempts).toBeLessThan(80);
  });
});

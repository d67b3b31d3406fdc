import { describe, expect, test } from 'vitest';
import { afterStandingBy } from '../../../../src/planner/model/state.ts';
import { slotsOf } from '../../../../src/sizing/policy.ts';
import { differences } from '../../../../src/sizing/resources.ts';
import { MI } from '../../../simulation/sizes.ts';
import { HOUR, MINUTE, planningScene, SECOND } from '../../../support/planning.ts';
import { range } from '../../../support/wait.ts';

const CPU = ['--cpu=100m', '--extra-cpu=10m'];
const MEMORY = ['--memory=100Mi', '--extra-memory=10Mi'];
const REFUSED = { kind: 'refused', failure: { kind: 'refusal', message: 'no' }, by: 'other' };

describe('delays', () => {
  test('count from the last resize of any replica', async () => {
    const { cluster, nanny: leader, startNanny } = await planningScene([...CPU, '--scale-up-delay=10m']);
    const standby = await startNanny();
    cluster.advance(HOUR);
    expect(leader.poll()).toBe('template: limits.cpu 50m -> 200m');
    cluster.nodes = 20;
    cluster.advance(10 * MINUTE - 1);
    expect(standby.poll()).toBe('scale-up-delay');
    cluster.advance(1);
    expect(standby.poll()).toBe('template: limits.cpu 200m -> 300m');
  });

  test('in place, count from a takeover', async () => {
    const { cluster, nanny } = await planningScene([
      ...CPU,
      '--scale-up-delay=10m',
      '--resize-mode=in-place',
    ]);
    nanny.poll();
    cluster.advance(HOUR);
    nanny.state = afterStandingBy(nanny.state);
    expect(nanny.poll()).toBe('scale-up-delay');
    cluster.advance(10 * MINUTE);
    expect(nanny.poll()).toBe('pod: limits.cpu 50m -> 200m');
  });

  test('do not follow the wall clock', async () => {
    const { nanny } = await planningScene([...CPU, '--scale-up-delay=10m']);
    nanny.skewMs = 24 * HOUR;
    expect(nanny.poll()).toBe('scale-up-delay');
  });
});

test('a refused write backs off, and another size is tried at once', async () => {
  const { cluster, nanny } = await planningScene(CPU);
  const attempts = range(0, 600).filter(() => {
    cluster.advance(SECOND);
    return nanny.poll({ answer: REFUSED }) !== 'no';
  });
  expect(attempts).toEqual([0, 1, 3, 7, 15, 31, 63, 127, 255, 511]);
  expect(nanny.poll({ nodes: 11 })).toBe('template: limits.cpu 50m -> 210m');
});

describe('the OOM guard', () => {
  test.each([
    ['by the write of the CPU half', [...CPU, ...MEMORY], 'template: limits.cpu 50m -> 200m'],
    ['by someone else', MEMORY, 'oom-guard'],
  ])('remembers a kill through a restart, when the pod is replaced %s', async (_, flags, first) => {
    const { cluster, nanny, startNanny } = await planningScene(flags);
    cluster.oomKill(cluster.pods[0]);
    expect(nanny.poll()).toBe(first);
    cluster.pods = [];
    cluster.advance(30 * MINUTE);
    cluster.advance(30 * MINUTE - 1);
    // An operator who raises the size has changed the policy too.
    const successor = await startNanny('--memory=110Mi');
    expect(successor.poll()).toBe('oom-guard');
    cluster.advance(1);
    expect(successor.poll()).toBe('template: limits.memory 256Mi -> 210Mi');
  });

  test('holds a first memory limit', async () => {
    const { cluster, nanny } = await planningScene(MEMORY, { values: { cpu: '1' } });
    cluster.oomKill(cluster.pods[0]);
    nanny.poll();
    expect([...cluster.workload.resources.keys()]).not.toContain('main limits.memory');
  });

  test('holds a fallback too', async () => {
    const { cluster, nanny } = await planningScene([...MEMORY, '--resize-mode=in-place-or-recreate']);
    expect(nanny.poll({ answer: REFUSED })).toBe('pod: limits.memory 256Mi -> 200Mi');
    cluster.oomKill(cluster.pods[0]);
    expect(nanny.poll()).toBe('oom-guard');
  });
});

test('an unready canary is no proof, to a nanny that has just started either', async () => {
  const { cluster, nanny, startNanny } = await planningScene([...CPU, '--resize-mode=in-place'], {
    replicas: 3,
  });
  Object.assign(cluster, { verdict: 'restart', restartsOn: ['main cpu'] });
  expect(nanny.poll()).toBe('pod: limits.cpu 50m -> 200m');
  cluster.advance(10 * SECOND);
  const successor = await startNanny();
  expect([nanny.poll(), successor.poll()]).toEqual(['pacing', 'pacing']);
  cluster.verdict = 'apply';
  cluster.advance(10 * SECOND);
  expect(successor.poll()).toBe('pod: limits.cpu 50m -> 200m');
});

describe('conflicts', () => {
  test('a hold ends after a minute, through restarts', async () => {
    const { cluster, startNanny } = await planningScene(CPU);
    const theirs = cluster.workload.resources;
    const pollAndRevert = async () => {
      const nanny = await startNanny();
      const said = nanny.poll();
      const changes = differences(slotsOf(nanny.target), cluster.workload.resources, theirs);
      if (changes.length > 0) cluster.writeTemplate('helm', changes);
      return said;
    };
    for (const _ of range(0, 3)) {
      cluster.advance(SECOND);
      expect(await pollAndRevert()).toContain('50m -> 200m');
    }
    cluster.advance(MINUTE - 1);
    expect(await pollAndRevert()).toBe('fight');
    cluster.advance(1);
    expect(await pollAndRevert()).toContain('50m -> 200m');
  });

  test('a replica with an older count waits for a newer one, and starts no conflict', async () => {
    const { cluster, nanny: one, startNanny } = await planningScene(CPU, { replicas: 0 });
    const replicas = [one, await startNanny()];
    for (const replica of replicas) replica.poll();
    for (const nodes of range(11, 20)) {
      const [first, second] = replicas.reverse();
      cluster.advance(10 * SECOND);
      expect(first.poll({ nodes })).toContain(`-> ${100 + 10 * nodes}m`);
      expect(second.poll({ nodes: nodes - 1 })).toBe('replica');
    }
  });

  test('a nanny with the same formulas that counts other nodes is in conflict with it', async () => {
    const { cluster, nanny, startNanny } = await planningScene(CPU, { replicas: 0 });
    const other = await startNanny('--node-selector=pool=a');
    const said = range(0, 3).flatMap(() => {
      cluster.advance(SECOND);
      return [nanny.poll(), other.poll({ nodes: 3 })];
    });
    expect(said.slice(3)).toEqual(['fight', 'kept', 'fight']);
  });

  test('a workload that is created again has reverted nothing', async () => {
    const { cluster, nanny } = await planningScene(CPU);
    for (const _ of range(0, 6)) {
      cluster.create(new Map());
      expect(nanny.poll()).toBe('template: limits.cpu unset -> 200m');
    }
  });

  test.each(['recreate', 'in-place'])('a webhook that rounds starts no conflict (%s)', async (mode) => {
    const { cluster, nanny } = await planningScene([...MEMORY, `--resize-mode=${mode}`], {
      values: { memory: '64Mi' },
    });
    cluster.memoryGrain = 64n * MI;
    for (const nodes of range(10, 20)) {
      expect(nanny.poll({ nodes })).toContain(`-> ${100 + 10 * nodes}Mi`);
      for (const _ of range(0, 8)) {
        cluster.advance(10 * SECOND);
        expect(nanny.poll({ nodes })).toBe('kept');
      }
    }
  });
});

test('a delay lets a pod follow its siblings, and no further', async () => {
  const flags = ['--memory=200Mi', '--extra-memory=10Mi', '--resize-mode=in-place', '--scale-up-delay=1h'];
  const { cluster, nanny } = await planningScene(flags, { replicas: 2 });
  nanny.pollFor(65 * MINUTE);
  cluster.nodes = 20;
  cluster.deletePod(cluster.pods[0]);
  expect(nanny.pollFor(10 * MINUTE).filter((line) => line.includes('->'))).toEqual([
    'pod: limits.memory 256Mi -> 300Mi',
  ]);
});

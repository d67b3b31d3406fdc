// Learning, on the model cluster: OOM kills, samples, what is stored, and what is not believed.
import { describe, expect, test } from 'vitest';
import { planForget } from '../../../../src/planner/history/intervention.ts';
import { formatAnnotation, parseAnnotation } from '../../../../src/reconcile/annotation/annotation.ts';
import { MILLI } from '../../../../src/sizing/quantity.ts';
import { MI, memoryOf } from '../../../simulation/sizes.ts';
import { policyOf, targetFor } from '../../../support/fixtures.ts';
import { HOUR, MINUTE, planningScene } from '../../../support/planning.ts';

const DAY = 24 * HOUR;
const learning = (memory, mode = 'up') => [
  `--memory=${memory}`,
  '--max-memory=4Gi',
  `--learn-memory=${mode}`,
];
const scene = (memory, flags = [], traits = {}) =>
  planningScene([...learning(memory), ...flags], { values: { memory }, ...traits });
const sizeOf = (cluster) => Number(memoryOf(cluster.pods.at(-1).enacted) / MI);
const writes = (said) => said.filter((line) => line.includes('->'));
const messageOf = (nanny, wanted) => nanny.status.conditions.find(({ type }) => type === wanted)?.message;

describe('out of an OOM loop', () => {
  const starving = async (flags = [], traits = {}) => {
    const set = await scene('48Mi', flags, { metrics: 'missing', ...traits });
    set.cluster.needs.memory = 100n * MI;
    return set;
  };

  test.each([
    ['Deployment', []],
    ['Recreate', []],
    ['StatefulSet', []],
    ['DaemonSet', []],
    ['Deployment', ['--resize-mode=in-place-or-recreate']],
    ['Deployment', ['--scale-up-delay=1h']],
  ])('a %s %s doubles until it runs, with no metrics', async (style, flags) => {
    const { cluster, nanny } = await starving(flags, { style });
    expect(writes(nanny.pollFor(10 * MINUTE))).toEqual([
      'template: limits.memory 48Mi -> 96Mi',
      'template: limits.memory 96Mi -> 192Mi',
    ]);
    expect(cluster.pods.map(({ ready }) => ready)).toEqual([true]);
    expect(nanny.conditions).toEqual(['no-usage']);
  });

  test('the step outlives the nanny and a month with no samples, and follows the count', async () => {
    const { cluster, nanny, startNanny } = await starving(['--memory=38Mi', '--extra-memory=1Mi']);
    nanny.pollFor(10 * MINUTE);
    const next = await startNanny();
    expect(writes(next.pollFor(30 * DAY, 6 * HOUR))).toEqual([]);
    cluster.nodes = 58;
    expect(writes(next.pollFor(MINUTE))).toEqual(['template: limits.memory 192Mi -> 384Mi']);
  });

  test('it takes no other change along past its delay', async () => {
    const { nanny } = await starving(['--cpu=10m', '--scale-down-delay=1h'], {
      values: { memory: '48Mi', cpu: '50m' },
    });
    expect(writes(nanny.pollFor(10 * MINUTE)).join()).not.toContain('cpu');
  });

  test('a limit that is a ratio, or has a formula, is what gets the step', async () => {
    const { cluster, nanny } = await starving(['--memory=24Mi', '--memory-limit=2']);
    nanny.pollFor(10 * MINUTE);
    expect([sizeOf(cluster), cluster.workload.resources.get('main requests.memory') / MI]).toEqual([
      192,
      96n,
    ]);

    const memory = { base: '24Mi', max: '1Gi', learn: 'up', limit: { base: '48Mi' } };
    const { targets } = await policyOf([{ workload: 'deployment/addon', containers: { main: { memory } } }]);
    const ofFormula = await planningScene(targets[0], { values: { memory: '48Mi' }, metrics: 'missing' });
    ofFormula.cluster.needs.memory = cluster.needs.memory;
    ofFormula.nanny.pollFor(10 * MINUTE);
    expect(sizeOf(ofFormula.cluster)).toBeGreaterThanOrEqual(Number(cluster.needs.memory / MI));
    expect(ofFormula.cluster.workload.resources.get('main requests.memory') / MI).toBe(48n);
  });

  test.each([
    [['--max-memory=80Mi'], {}, 80, 'it has reached its max'],
    [['--memory-limit=keep'], {}, 48, "its limit is not the nanny's to raise"],
    [[], { limitRange: 90n * MI }, 90, 'the LimitRange allows no more'],
  ])('with %s %o it stops, and says why', async (flags, room, size, why) => {
    const { cluster, nanny } = await starving(flags);
    Object.assign(cluster.room, room);
    nanny.pollFor(3 * HOUR, MINUTE);
    expect([sizeOf(cluster), messageOf(nanny, 'cannot-grow')]).toEqual([size, expect.stringContaining(why)]);
  });

  test.each([
    ['truthful', 225],
    ['missing', 400],
  ])('kills by the node, with %s metrics, get two steps and then an alert', async (metrics, size) => {
    const { cluster, nanny } = await scene('100Mi', [], { metrics, uses: { memory: 20n * MI } });
    for (let kill = 0; kill < 12; kill++) {
      nanny.pollFor(HOUR, MINUTE);
      cluster.oomKill(cluster.pods[0]);
    }
    nanny.pollFor(2 * MINUTE);
    expect([sizeOf(cluster), messageOf(nanny, 'cannot-grow')]).toEqual([
      size,
      expect.stringContaining('node'),
    ]);
  });

  test('a person can make it forget, and a running nanny does not bring it back', async () => {
    const { cluster, nanny } = await starving(['--oom-guard=0']);
    nanny.pollFor(10 * MINUTE);
    cluster.needs.memory = 0n;
    const { history } = parseAnnotation(cluster.workload.annotation, cluster.now);
    cluster.writeTemplate('person', [], formatAnnotation(planForget(history, cluster.now)));
    expect(writes(nanny.pollFor(HOUR))).toEqual(['template: limits.memory 192Mi -> 48Mi']);
  });
});

describe('from usage', () => {
  test('use near the limit raises it before any kill', async () => {
    const { nanny } = await scene('100Mi', [], { uses: { memory: 95n * MI } });
    expect(writes(nanny.pollFor(HOUR))).toEqual(['template: limits.memory 100Mi -> 114Mi']);
    expect(nanny.state.history.revisions[0].reason).toBe('Usage');
    const { peak, formula, learnt } = nanny.status.values.find((value) => value.learning).learning;
    expect([peak, formula, learnt].map((amount) => amount / MI)).toEqual([95n, 100n, 114n]);
  });

  test.each([
    ['up', [], 1024],
    ['both', [], 114],
    ['both', ['--min-memory=300Mi'], 300],
  ])('learn %s %s leaves a high formula for a day, and then ends at %iMi', async (mode, flags, size) => {
    const { cluster, nanny } = await scene('1Gi', [`--learn-memory=${mode}`, ...flags], {
      uses: { memory: 99n * MI },
    });
    expect(writes(nanny.pollFor(DAY, 5 * MINUTE))).toEqual([]);
    nanny.pollFor(2 * HOUR, 5 * MINUTE);
    expect(sizeOf(cluster)).toBe(size);
  });

  test.each(['missing', 'stale', 'from the future', 'zero', 'absurd', "a stranger's"])(
    'samples that are %s teach nothing, and what was learnt holds',
    async (metrics) => {
      const { cluster, nanny } = await scene('100Mi', ['--learn-memory=both'], {
        uses: { memory: 95n * MI },
      });
      nanny.pollFor(HOUR / 2, MINUTE);
      cluster.metrics = metrics;
      expect(writes(nanny.pollFor(20 * DAY, HOUR))).toEqual([]);
      expect(nanny.state.history.learnt.get('main memory').hours).toBe(0);
    },
  );

  test('a container that fills its limit is stopped short, and named', async () => {
    const { cluster, nanny } = await scene('100Mi', [], { metrics: 'at the limit' });
    nanny.pollFor(20 * DAY, 20 * MINUTE);
    expect(sizeOf(cluster)).toBeLessThanOrEqual(160);
    expect(nanny.conditions).toEqual(['fills-limit']);
  });

  test('a leak is reported, and neither its use nor its kills take it to the maximum', async () => {
    const { cluster, nanny } = await scene('100Mi');
    const leak = () => {
      const [pod] = cluster.pods;
      const hours = (cluster.now - (pod.oomKills[0]?.at ?? pod.createdAt)) / HOUR;
      cluster.uses.memory = BigInt(Math.round(50 + 4 * hours)) * MI;
      if (cluster.uses.memory > memoryOf(pod.enacted)) cluster.oomKill(pod);
    };
    nanny.pollFor(60 * DAY, 20 * MINUTE, leak);
    expect(sizeOf(cluster)).toBeLessThan(500);
    expect(nanny.conditions).toContain('leak');
  });

  const CPU = ['--cpu=50m', '--max-cpu=2', '--learn-cpu=up'];

  test('a CPU limit that throttles is raised until the need shows', async () => {
    const { cluster, nanny } = await planningScene(CPU, { uses: { cpu: 400n * MILLI } });
    nanny.pollFor(3 * HOUR, MINUTE);
    const limit = Number(cluster.workload.resources.get('main limits.cpu') / MILLI);
    expect(limit).toBeGreaterThan(440);
    expect(limit).toBeLessThan(700);
  });

  test('a rare burst of CPU is not sized for', async () => {
    const { cluster, nanny } = await planningScene(CPU);
    let minute = 0;
    const burst = () => Object.assign(cluster.uses, { cpu: (++minute % 30 === 0 ? 900n : 20n) * MILLI });
    expect(writes(nanny.pollFor(6 * HOUR, MINUTE, burst))).toEqual([]);
  });
});

test('what is learnt is written hourly, takes under 1 kB, and is read back whole', async () => {
  const flags = ['--extra-memory=1Mi', '--memory=1000Gi', '--max-memory=2000Gi', '--threshold=50'];
  const { cluster, nanny } = await planningScene([...learning('1Gi'), ...flags], {
    values: { memory: '976Gi' },
  });
  let step = 0;
  const swing = () => {
    cluster.nodes = 100_000 + 20_000 * (Math.floor(++step / 12) % 12);
    cluster.uses.memory = BigInt(100_000 + cluster.nodes + (step % 7)) * MI;
  };
  const before = cluster.workload.version;
  nanny.pollFor(10 * DAY, 10 * MINUTE, swing);
  expect(cluster.workload.version - before).toBeLessThanOrEqual(240);
  expect(cluster.workload.version - before).toBeGreaterThan(230);
  const { annotation } = cluster.workload;
  expect(JSON.parse(annotation).learnt['main memory'].days).toHaveLength(8);
  expect(JSON.stringify(JSON.parse(annotation).learnt).length).toBeLessThan(1000);
  const { history, problem } = parseAnnotation(annotation, cluster.now);
  expect([JSON.parse(formatAnnotation(history)), problem]).toEqual([JSON.parse(annotation), undefined]);
});

test('damaged evidence is dropped with a warning, and the rest is kept', () => {
  const text =
    '{"v":1,"oomKills":{"main":5},"learnt":{"main memory":{"unit":"nodes","hours":1,"days":[[[1,-1]]]}}}';
  const { history, problem } = parseAnnotation(text, 10);
  expect([history.learnt.size, history.oomKills.size, problem]).toEqual([0, 1, 'damaged']);
});

test('learning needs a maximum', () =>
  expect(targetFor('--memory=1Gi', '--learn-memory=up')).rejects.toThrow(
    '--learn-memory: needs --max-memory',
  ));

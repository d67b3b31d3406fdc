import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { INITIAL_STATE } from '../../../src/planner/model/state.ts';
import { applyRules, RULES } from '../../../src/planner/rules/rules.ts';
import { decide } from '../../../src/sizing/decide.ts';
import { estimate } from '../../../src/sizing/estimate.ts';
import { countResizes } from '../../../src/sizing/growth.ts';
import { applyChanges, describeChanges } from '../../../src/sizing/resources.ts';
import { EMPTY_WINDOW, slideWindow } from '../../../src/sizing/window.ts';
import { sized, targetFor } from '../../support/fixtures.ts';
import { both } from '../../support/objects.ts';

const CPU = ['--cpu=100m', '--extra-cpu=10m'];
const MEMORY = ['--memory=100Mi', '--extra-memory=10Mi'];

/** The rules that need no pods, limits or nodes. */
const GUARDS = RULES.slice(
  0,
  RULES.findIndex(({ summary }) => summary.startsWith('LimitRanges')),
);

/** The formula's decision, after the guards. */
function guarded(
  target,
  nodes,
  size,
  { sinceResizeMs = Number.POSITIVE_INFINITY, oomKilled = [], window = EMPTY_WINDOW } = {},
) {
  const decision = decide(target, { nodes }, size);
  if (decision.kind !== 'resize') return { verdict: decision };
  const facts = {
    target,
    observed: {
      size,
      defaultLimits: new Map(),
      ceilings: new Map(),
      now: { wall: 0, uptime: sinceResizeMs },
    },
    history: { ...INITIAL_STATE.history, oomKills: new Map(oomKilled.map((container) => [container, 0])) },
    transient: { ...INITIAL_STATE.transient, window },
  };
  return applyRules({ reason: 'ClusterSize', changes: decision.changes }, facts, GUARDS);
}

/** The same in a line. */
function verdict(target, nodes, resources, past = {}) {
  const { allowed, verdict: { reason, kind } = {} } = guarded(target, nodes, sized(resources), past);
  return allowed ? describeChanges(allowed.changes).replace('pod-nanny: ', '') : (reason ?? kind);
}

describe('tolerance', () => {
  test.each([
    ['949m', false],
    ['950m', true],
    ['1059m', true],
    ['1060m', false],
  ])('at a threshold of 5, is %s near enough to 1? %s', async (cpu, kept) => {
    expect(verdict(await targetFor('--cpu=1', '--threshold=5'), 1, both({ cpu })) === 'keep').toBe(kept);
  });

  test('a resource with no base is no drift', async () => {
    expect(verdict(await targetFor(CPU), 1, both({ cpu: '110m', memory: '1Gi' }))).toBe('keep');
  });

  test('zero is an ordinary size', async () => {
    const target = await targetFor('--cpu=0', '--threshold=5');
    expect(verdict(target, 1, both({ cpu: '0' }))).toBe('keep');
    expect(verdict(target, 1, both({ cpu: '1m' }))).toBe('limits.cpu 1m -> 0, requests.cpu 1m -> 0');
  });

  test('storage is ephemeral-storage, in whole bytes', async () => {
    expect(verdict(await targetFor('--storage=1k', '--extra-storage=0.5'), 3, {})).toContain(
      'requests.ephemeral-storage unset -> 1002',
    );
  });
});

describe('bounds and limits', () => {
  test.each([
    [
      ['--min-cpu=200m', '--threshold=50'],
      both({ cpu: '199m' }),
      'limits.cpu 199m -> 200m, requests.cpu 199m -> 200m',
    ],
    [
      ['--max-cpu=105m', '--threshold=50'],
      both({ cpu: '106m' }),
      'limits.cpu 106m -> 105m, requests.cpu 106m -> 105m',
    ],
    [['--cpu-limit=1.5'], {}, 'limits.cpu unset -> 165m, requests.cpu unset -> 110m'],
    [['--cpu-limit=none'], both({ cpu: '110m' }), 'limits.cpu 110m -> unset'],
    [['--cpu-limit=keep'], { limits: { cpu: '1' } }, 'requests.cpu unset -> 110m'],
    [['--cpu-limit=keep'], { limits: { cpu: '50m' } }, 'requests.cpu unset -> 50m'],
    [['--cpu-limit=keep', '--min-cpu=80m'], both({ cpu: '50m' }), 'keep'],
  ])('%j on %j', async (flags, resources, expected) =>
    expect(verdict(await targetFor(CPU, flags), 1, resources)).toBe(expected),
  );

  test("cpvpa's limit alone is never put below the request", async () => {
    const target = await targetFor('--default-config={"pod-nanny":{"limits":{"cpu":{"base":"10m"}}}}');
    expect(verdict(target, 1, { requests: { cpu: '50m' } })).toBe('limits.cpu unset -> 50m');
  });
});

describe('guards', () => {
  const mixed = both({ cpu: '50m', memory: '1Gi' });

  test('each value follows the delay of its own direction', async () => {
    const early = { sinceResizeMs: 59_999 };
    const down = await targetFor(CPU, MEMORY, '--scale-down-delay=1m');
    expect(verdict(down, 1, mixed, early)).toBe('limits.cpu 50m -> 110m, requests.cpu 50m -> 110m');
    expect(verdict(down, 1, mixed, { sinceResizeMs: 60_000 })).toContain('memory 1Gi -> 110Mi');
    const up = await targetFor(CPU, MEMORY, '--scale-up-delay=1m');
    expect(verdict(up, 1, mixed, early)).toBe('limits.memory 1Gi -> 110Mi, requests.memory 1Gi -> 110Mi');
    expect(verdict(up, 1, {}, early)).toContain('requests.cpu unset -> 110m');
  });

  test('a held value causes no rollout for the sake of a tolerated one', async () => {
    const target = await targetFor(CPU, MEMORY, '--scale-down-delay=1m', '--threshold=5');
    expect(verdict(target, 1, both({ cpu: '109m', memory: '1Gi' }), { sinceResizeMs: 0 })).toBe(
      'scale-down-delay',
    );
  });

  test('an OOM kill holds memory, and nothing else', async () => {
    const [target, history] = [await targetFor(CPU, MEMORY), { oomKilled: ['pod-nanny'] }];
    expect(verdict(target, 1, both({ cpu: '1', memory: '1Gi' }), history)).toBe(
      'limits.cpu 1 -> 110m, requests.cpu 1 -> 110m',
    );
    expect(verdict(target, 1, both({ cpu: '110m', memory: '1Gi' }), history)).toBe('oom-guard');
    expect(verdict(target, 1, both({ cpu: '110m', memory: '1Mi' }), history)).toContain('1Mi -> 110Mi');
  });

  test('the window shrinks only to the largest size wanted in it', async () => {
    const target = await targetFor(CPU, '--scale-down-window=100ms', '--threshold=5');
    let window = EMPTY_WINDOW;
    const at = (now, nodes, cpu) => {
      window = slideWindow(window, estimate(target, { nodes }, new Map()), now, 100);
      return verdict(target, nodes, both({ cpu }), { window });
    };
    expect(at(0, 10, '1')).toBe('scale-down-window');
    expect(at(50, 20, '110m')).toContain('110m -> 300m');
    expect(at(60, 1, '1')).toBe('scale-down-window');
    expect(at(100, 1, '1')).toContain('requests.cpu 1 -> 300m');
    expect(at(159, 1, '310m')).toBe('scale-down-window');
    expect(at(160, 1, '300m')).toContain('requests.cpu 300m -> 110m');
  });
});

describe('for any policy', () => {
  const SEED = { seed: 2, numRuns: 300 };
  const amount = (suffix) => fc.integer({ min: 0, max: 5000 }).map((tenths) => `${tenths / 10}${suffix}`);
  const percent = fc.integer({ min: 0, max: 100 });
  const limit = fc.constantFrom('equal', 'keep', 'none', '1.37');
  const flags = (record) =>
    fc.record(record).map((values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`));
  const commandLine = fc.tuple(
    flags({
      cpu: amount('m'),
      'extra-cpu': amount('m'),
      memory: amount('Mi'),
      'extra-memory': amount('k'),
      'cpu-limit': limit,
      'memory-limit': limit,
    }),
    fc.oneof(
      flags({
        threshold: percent,
        estimator: fc.constantFrom('linear', 'exponential'),
        minClusterSize: fc.integer({ min: 2, max: 200 }),
      }),
      flags({ 'acceptance-offset': percent, 'recommendation-offset': percent }),
    ),
    fc.subarray(['--min-cpu=200.5m', '--max-cpu=9000.5m', '--min-memory=64Mi', '--max-memory=300Mi']),
  );
  const nodes = fc.integer({ min: 1, max: 5000 });
  const actual = fc
    .tuple(fc.nat(3000), fc.nat(3000), fc.subarray(['requests', 'limits']))
    .map(([request, headroom, fields]) => {
      const values = (size) => ({ cpu: `${size}m`, memory: `${size}Mi` });
      return sized(
        Object.fromEntries(
          fields.map((field) => [field, values(field === 'limits' ? request + headroom : request)]),
        ),
      );
    });
  const resize = (target, count, resources, past = {}) =>
    applyChanges(resources, guarded(target, count, resources, past).allowed?.changes ?? []);

  test('a larger cluster never gets less', () =>
    fc.assert(
      fc.asyncProperty(commandLine, nodes, fc.nat(500), async (argv, count, more) => {
        const target = await targetFor(...argv);
        const larger = resize(target, count + more, new Map());
        for (const [key, value] of resize(target, count, new Map()))
          expect(larger.get(key)).toBeGreaterThanOrEqual(value);
      }),
      SEED,
    ));

  test('a second poll after a resize changes nothing', () =>
    fc.assert(
      fc.asyncProperty(commandLine, nodes, actual, async (argv, count, before) => {
        const target = await targetFor(...argv);
        expect(decide(target, { nodes: count }, resize(target, count, before))).toEqual({
          kind: 'keep',
        });
      }),
      SEED,
    ));

  test('whatever the guards hold, no request passes its limit and nothing flaps', () =>
    fc.assert(
      fc.asyncProperty(
        commandLine,
        nodes,
        actual,
        fc.subarray(['--scale-up-delay=1h', '--scale-down-delay=1h']),
        fc.boolean(),
        async (argv, count, before, delays, killed) => {
          const target = await targetFor(...argv, delays);
          const history = {
            sinceResizeMs: 0,
            oomKilled: killed ? ['pod-nanny'] : [],
          };
          const after = resize(target, count, before, history);
          for (const resource of ['cpu', 'memory']) {
            const [request, limit] = ['requests', 'limits'].map((field) =>
              after.get(`pod-nanny ${field}.${resource}`),
            );
            expect(request > limit).toBe(false);
          }
          expect(resize(target, count, after, history)).toEqual(after);
        },
      ),
      { ...SEED, numRuns: 1000 },
    ));

  const estimatorInstead = fc.constantFrom(
    undefined,
    { kind: 'exact' },
    { kind: 'linear', threshold: 0 },
    { kind: 'linear', threshold: 1 },
  );

  test('plan counts the resizes that growth node by node would cause', () =>
    fc.assert(
      fc.asyncProperty(commandLine, estimatorInstead, async (argv, instead) => {
        const fromFlags = await targetFor(...argv);
        const target = { ...fromFlags, estimator: instead ?? fromFlags.estimator };
        let [resources, resizes] = [resize(target, 1, new Map()), 0];
        for (let count = 2; count <= 120; count++) {
          const next = resize(target, count, resources);
          if ([...next].some(([key, value]) => resources.get(key) !== value) || next.size !== resources.size)
            resizes++;
          resources = next;
        }
        expect(countResizes(target, { eachNode: { nodes: 1 }, from: 1, to: 120 })).toBe(resizes);
      }),
      { ...SEED, numRuns: 200 },
    ));
});

import { expect, test } from 'vitest';
import { writersOf } from '../../../../src/kube/workloads/containers.ts';
import { withReplicas } from '../../../../src/kube/workloads/workload.ts';
import { holdUntil, recordWrite } from '../../../../src/planner/history/conflict.ts';
import { policyFingerprint, resourcesFingerprint } from '../../../../src/planner/history/fingerprint.ts';
import { formatAnnotation, parseAnnotation } from '../../../../src/reconcile/annotation/annotation.ts';
import { slotsOf } from '../../../../src/sizing/policy.ts';
import { differences } from '../../../../src/sizing/resources.ts';
import { policyOf, sized, targetFor } from '../../../support/fixtures.ts';
import { both } from '../../../support/objects.ts';
import { planningScene, SECOND } from '../../../support/planning.ts';
import { range } from '../../../support/wait.ts';

const MINUTE = 60_000;

/** The hold, in minutes, after each of a series of reverts that come this many minutes after a write. */
function holdsAfter(gaps) {
  let last = recordWrite(undefined, { at: 0, wrote: 'a' });
  return gaps.map((gap) => {
    const revertedAt = last.at + gap * MINUTE;
    const at = holdUntil(last, revertedAt) ?? revertedAt;
    last = recordWrite(last, { at, wrote: 'a', revertedAt });
    return (at - revertedAt) / MINUTE;
  });
}

test('holds begin at the third revert and grow from a minute to an hour', () => {
  expect(holdsAfter(Array(11).fill(3))).toEqual([0, 0, 1, 2, 4, 8, 16, 32, 60, 60, 60]);
});

test('reverts that are not three within an hour are simply corrected', () => {
  expect(holdsAfter([40, 40, 40, 40])).toEqual([0, 0, 0, 0]);
});

test('a conflict is over once a correction has stood for an hour', () => {
  expect(holdsAfter([1, 1, 1, 1, 61, 1, 1])).toEqual([0, 0, 1, 2, 0, 0, 1]);
});

test('the other writer is one that owns a managed value, not just some value of the container', () => {
  const entry = (manager, resource) => ({
    manager,
    fieldsV1: {
      'f:spec': {
        'f:containers': { 'k:{"name":"main"}': { 'f:resources': { 'f:limits': { [`f:${resource}`]: {} } } } },
      },
    },
  });
  const writers = writersOf(
    [entry('creator', 'memory'), entry('rival', 'cpu')],
    [{ container: 'main', field: 'limits', resource: 'cpu' }],
  );
  expect(writers.map(({ ownsResources }) => ownsResources)).toEqual([false, true]);
});

const STORED = '{"v":1,"by":{"0a1b2c3d":{"at":1000,"wrote":"4e5f6a7b","reverts":[500,900],"holds":2}}}';

test('version 1 of the annotation opens whole, and is written the same', () => {
  const { history: records } = parseAnnotation(STORED, 2000);
  expect([...records.writes]).toEqual([
    ['0a1b2c3d', { at: 1000, wrote: '4e5f6a7b', reverts: [500, 900], holds: 2 }],
  ]);
  expect(formatAnnotation(records)).toBe(STORED);
});

test('the fingerprints in stored annotations keep their meaning', async () => {
  const target = await targetFor('--cpu=100m', '--extra-cpu=10m');
  expect([
    policyFingerprint(target),
    resourcesFingerprint(target, sized(both({ cpu: '130m' }))),
  ]).toMatchInlineSnapshot(`
    [
      "5731dcef",
      "3c6ebdbb",
    ]
  `);
});

test.each([
  [undefined, undefined],
  ['', undefined],
  ['null', 'damaged'],
  [STORED.slice(0, -3), 'damaged'],
  [STORED.replace('"v":1', '"v":2'), 'newer'],
  [STORED.replace('[500,900]', '"x"'), 'damaged'],
  [STORED.replace('"holds":2', '"holds":-1'), 'damaged'],
  ['{"v":1,"by":{"0a1b2c3d":null}}', 'damaged'],
])('nothing is taken from the annotation %s, whose problem is %s', (text, expected) => {
  const { history, problem } = parseAnnotation(text, 2000);
  expect([history.writes.size, problem]).toEqual([0, expected]);
});

test('what is ahead of the clock is moved back to the present', () => {
  const { history, problem } = parseAnnotation(STORED.replace('1000', '99999999999'), 2000);
  expect([history.writes.get('0a1b2c3d').at, problem]).toEqual([2000, 'ahead']);
});

/** The longest that the nanny leaves a value reset, in seconds, if this writer resets it this long after each correction. */
async function longestReset(entry, manager, afterMs) {
  const [target] = (await policyOf([{ workload: 'deployment/addon', ...entry }])).targets;
  const { cluster, nanny } = await planningScene(target);
  const present = () => withReplicas(cluster.workload.resources, cluster.replicas);
  const born = present();
  const reset = () => differences(slotsOf(target), present(), born);
  let longestMs = 0;
  for (const _ of range(0, 8)) {
    const since = cluster.now;
    while (reset().length === 0) nanny.pollFor(SECOND, SECOND);
    longestMs = Math.max(longestMs, cluster.now - since);
    nanny.pollFor(afterMs, SECOND);
    cluster.writeTemplate(manager, reset());
  }
  return longestMs / SECOND;
}

const ENTRIES = {
  replicas: { replicas: { nodesPerReplica: 2 } },
  resources: { containers: { main: { cpu: { base: '100m' } } } },
};

test.each([
  ['replicas', 'helm', 2, 1],
  ['replicas', 'kubectl', 2, 1],
  ['replicas', 'kustomize-controller', 60, 1],
  ['replicas', 'argocd-controller', 2, 45],
  ['replicas', 'kube-controller-manager', 60, 960],
  ['resources', 'helm', 300, 1],
  ['resources', 'helm', 2, 960],
  ['resources', 'kubectl-client-side-apply', 60, 960],
])(
  '%s that %s resets %i s after each correction wait %i s at most',
  async (what, manager, seconds, longest) =>
    expect(await longestReset(ENTRIES[what], manager, seconds * SECOND)).toBe(longest),
);

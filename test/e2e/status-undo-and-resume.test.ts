// status, pause, resume, undo and check, as a person runs them from a laptop.
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { runNanny } from '../support/nanny.ts';
import { both, LEAST_RULES, LIST_NODES, rule, setNodes } from '../support/objects.ts';
import { BORN_AS, setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { ADDON, SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const READING = [
  LIST_NODES,
  rule('deployments', 'get', 'apps'),
  rule('pods limitranges resourcequotas', 'list'),
];

/** Runs a command with a kubeconfig, as an account of its own. */
async function person({ namespace }, rules) {
  const account = await namespace.createAccount(rules);
  const run = (...args) =>
    runNanny([
      ...args.flat(),
      `--kubeconfig=${cluster.kubeconfig({ token: account.token })}`,
      '-n',
      namespace.name,
    ]);
  return Object.assign(run, { account });
}
async function statesOf(scene, flags) {
  const { status, stdout, stderr } = await (await person(scene, READING))('status', flags, '--output=json');
  expect(status, stdout + stderr).toBe(0);
  return JSON.parse(stdout).targets.flatMap(({ values }) =>
    values.filter(({ value }) => !value.includes('limits')),
  );
}

describe('status', () => {
  test('shows a row for each value with its last change, names the server, and only reads', async () => {
    const scene = await setPodScene(cluster, { replicas: 1 });
    const nanny = scene.start(SIZED_ADDON, '--rollout-timeout=2s');
    await nanny.untilLog(/has passed its trial/);
    await nanny.polls(2);
    await scene.untilReady();
    const run = await person(scene, READING);
    const { status, stdout } = await run('status', SIZED_ADDON);
    expect([status, stdout]).toEqual([0, expect.stringContaining(`Server: ${cluster.url}`)]);
    expect(stdout).toMatch(
      /deployment\/addon +main requests.cpu +130m +130m +settled +\S+Z, from 50m \(3 nodes\)/,
    );
    expect(run.account.requests().filter(({ verb }) => verb !== 'get' && verb !== 'list')).toEqual([]);
    expect(await run('status', SIZED_ADDON, '--deployment=absent')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('could not be read'),
    });
  });

  test('gives what the nanny wants as a patch', async () => {
    const scene = await setPodScene(cluster, { replicas: 1 });
    const { stdout } = await (await person(scene, READING))('status', SIZED_ADDON, '--output=patches');
    await cluster.call('PATCH', scene.addon.path, load(stdout));
    expect(await scene.addon.cpu()).toBe('130m');
  });

  test.each([
    [['--cpu=1'], { state: 'due' }],
    [['--cpu=1m', '--scale-down-window=1h'], { state: 'due', by: 'unless the scale-down window holds it' }],
    [['--cpu=1m', '--scale-down-delay=1h'], { state: 'held', by: 'scale-down-delay' }],
    [['--cpu=1', '--max-cpu=130m'], { state: 'capped', by: 'its maximum' }],
  ])('after a resize, under %j: %j', async (flags, expected) => {
    const scene = await setScene(cluster);
    // The delay counts from a write under the same formulas, which here is one for a larger cluster.
    await setNodes(cluster, flags.includes('--scale-down-delay=1h') ? 4 : 3);
    await scene.once(SIZED_ADDON, flags.includes('--scale-down-delay=1h') ? flags[0] : []);
    await setNodes(cluster, 3);
    expect(await statesOf(scene, [...SIZED_ADDON, ...flags])).toMatchObject([expected]);
  });

  test('tells a trial, and growth that is blocked', async () => {
    const scene = await setPodScene(cluster, {
      rules: WATCHFUL_RULES,
      spec: { strategy: { type: 'Recreate' } },
    });
    expect(await statesOf(scene, [...ADDON, '--memory=99Gi'])).toMatchObject([
      { state: 'blocked', actual: '64Mi', wanted: '99Gi' },
    ]);
    await scene.once(SIZED_ADDON);
    expect(await statesOf(scene, SIZED_ADDON)).toMatchObject([{ state: 'on trial' }]);
  });
});

describe('undo', () => {
  test('puts the values back and pauses in one write, and a running nanny follows that and the resume', async () => {
    const scene = await setScene(cluster, { workload: { resources: { requests: { cpu: '50m' } } } });
    const { start, addon } = scene;
    const nanny = start(SIZED_ADDON);
    await addon.untilCpu('130m');
    const run = await person(scene, LEAST_RULES);
    expect(await run('undo', 'deploy/addon')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(cluster.url),
    });
    await nanny.untilLog(/is paused/);
    expect([
      await addon.resources(),
      run.account.requests('patch').filter(({ code }) => code === 200).length,
    ]).toEqual([{ requests: { cpu: '50m' } }, 1]);
    expect(await statesOf(scene, SIZED_ADDON)).toMatchObject([
      { state: 'paused', lastChange: { cause: 'undo' } },
    ]);
    expect(await run('undo', 'deploy/addon')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('undone already'),
    });

    await run('resume', 'deploy/addon');
    await addon.untilCpu('130m');
  });

  test.each([
    ['nothing is stored', async () => {}, 'no earlier values are stored'],
    [
      'someone has changed the values',
      ({ once, addon }) => once(SIZED_ADDON).then(() => addon.setResources(both({ cpu: '1' }))),
      'someone has changed',
    ],
  ])('changes nothing if %s', async (_, prepare, reason) => {
    const scene = await setScene(cluster);
    await prepare(scene);
    const generation = await scene.addon.generation();
    expect(await (await person(scene, LEAST_RULES))('undo', 'deployment/addon')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(reason),
    });
    expect(await scene.addon.generation()).toBe(generation);
  });

  test('works for replicas, with update in place of patch', async () => {
    const scene = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('deployments/scale', 'update', 'apps')],
    });
    await scene.once(
      `--policy=${scratchFile(policyFile([{ workload: 'deployment/addon', replicas: { nodesPerReplica: 1 } }]))}`,
    );
    const { stdout } = await (await person(scene, [rule('deployments', 'get update', 'apps')]))(
      'undo',
      'deployment/addon',
      '--for=1h',
    );
    const { spec, metadata } = await scene.addon.read();
    expect([stdout, spec.replicas]).toEqual([expect.stringContaining('replicas 3 -> 1'), 1]);
    expect(Date.parse(metadata.annotations['pod-nanny/paused']) / 60_000).toBeCloseTo(
      Date.now() / 60_000 + 60,
      -1,
    );
  });
});

describe('resume', () => {
  test("lifts a rollback's bound, which undo leaves alone", async () => {
    const scene = await setPodScene(cluster, { rules: WATCHFUL_RULES, replicas: 1 });
    const flags = [...ADDON, '--memory=32Mi', '--oom-guard=0'];
    scene.kubelet.needsMemory = '48Mi';
    const nanny = scene.start(flags);
    await nanny.untilLog(/goes no lower/);
    expect(await statesOf(scene, flags)).toMatchObject([
      { state: 'rolled back', lastChange: { cause: 'rollback' } },
    ]);
    const run = await person(scene, LEAST_RULES);
    expect(await run('undo', 'deployment/addon')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('was a rollback'),
    });

    scene.kubelet.needsMemory = '0';
    await run('resume', 'deployment/addon');
    await until('the smaller size', async () => (await scene.addon.resources()).limits.memory === '32Mi');
  });

  test('lifts the hold of a conflict', async () => {
    const scene = await setScene(cluster);
    const nanny = scene.start(SIZED_ADDON);
    for (const _ of range(0, 3)) {
      await scene.addon.untilCpu('130m');
      await scene.addon.setResources(BORN_AS, 'helm');
    }
    await nanny.untilLog(/fight/);
    expect(await statesOf(scene, SIZED_ADDON)).toMatchObject([{ state: 'fighting', by: 'helm' }]);
    await (await person(scene, LEAST_RULES))('resume', 'deployment/addon');
    await nanny.polls(3);
    expect(await scene.addon.cpu()).toBe('130m');
  });
});

test('check --read-only suits an account that may not write, and speaks JSON', async () => {
  const scene = await setScene(cluster);
  const run = await person(scene, READING);
  expect((await run('check', SIZED_ADDON)).status).toBe(1);
  const earlier = run.account.requests('patch').length;
  const { status, stdout } = await run('check', SIZED_ADDON, '--read-only', '--output=json');
  expect([status, run.account.requests('patch').length]).toEqual([0, earlier]);
  expect(JSON.parse(stdout)).toMatchObject({ server: cluster.url, works: true });
  expect(JSON.parse(stdout).sections.at(-1).findings).toContainEqual(
    expect.objectContaining({
      details: expect.arrayContaining(['main requests.cpu: actual unset, wanted 130m']),
    }),
  );
});

// Runs three built nannies, one polling, one watching and one with a policy, through random faults against a real API server.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startApiProxy } from '../test/support/api-proxy.ts';
import { startCluster } from '../test/support/cluster.ts';
import { OWN_PORTS, startNanny } from '../test/support/nanny.ts';
import { createNamespace, node, rule, setNodes } from '../test/support/objects.ts';
import { WATCHFUL_RULES } from '../test/support/pod-scene.ts';
import { CPA_RULES } from '../test/support/replicas.ts';
import { exitOnSignals, scratchDir } from '../test/support/scratch.ts';
import { startTcpProxy } from '../test/support/tcp-proxy.ts';
import { until } from '../test/support/wait.ts';
import { anonymousMiB } from './proc.ts';
import { defineFaults, drawFaults, seeded } from './soak-faults.ts';
import { setPolicyScene, wantedOf } from './soak-policy.ts';

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '60' },
    faults: { type: 'string', default: '0' },
    seed: { type: 'string', default: '1' },
  },
});
const TIMEOUTS = [
  '--request-timeout=2s',
  '--connect-timeout=1s',
  '--ping-timeout=500ms',
  '--watch-timeout=3s',
];
/** The oldest that a count can be when its write lands, given those timeouts and a retry of each request. */
const FRESH_MS = 15_000;
const MOST_GROWTH = { descriptors: 3, handles: 6, listeners: 4, heapMiB: 1, anonymousMiB: 6 };
const OF_A_WATCH = { listeners: 2, handles: 2 };

exitOnSignals();
const random = seeded(Number(options.seed));
const cluster = await startCluster({
  controllers: true,
  flags: ['--goaway-chance=0.02'],
});
const namespace = await createNamespace(cluster);
const account = await namespace.createAccount([
  ...WATCHFUL_RULES,
  ...CPA_RULES,
  rule('deployments', 'list watch', 'apps'),
]);
const [wire, front] = [await startTcpProxy(cluster.port), await startApiProxy(cluster)];

/** Each count of nodes, with the times between which it may have been true. */
const truths = [{ nodes: 40, from: 0, to: Number.POSITIVE_INFINITY }];
const nodesNow = () => truths.at(-1).nodes;
await setNodes(cluster, nodesNow());
async function changeNodes() {
  const step = random() < (nodesNow() - 20) / 40 ? -1 : 1;
  const [from, last] = [Date.now(), truths.at(-1)];
  if (step > 0) await cluster.call('POST', '/api/v1/nodes', node(`node-${last.nodes}`));
  else await cluster.call('DELETE', `/api/v1/nodes/node-${last.nodes - 1}`);
  truths.push({ nodes: last.nodes + step, from, to: last.to });
  last.to = Date.now();
}

/** Tokens are bound to a Secret, so that deleting it revokes them. */
let secret = '';
async function rotateToken() {
  const { name } = (
    await cluster.call('POST', `${namespace.core}/secrets`, { metadata: { generateName: 'token-' } })
  ).metadata;
  account.volume.update({
    token: await account.issueToken({ boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name } }),
  });
  if (secret) await cluster.call('DELETE', `${namespace.core}/secrets/${secret}`);
  secret = name;
}
await rotateToken();

async function bySingleFlags(name, ...flags) {
  const addon = await namespace.createWorkload({ name, spec: { replicas: 0 } });
  return {
    name,
    flags: [`--deployment=${name}`, '--container=main', '--cpu=0', '--extra-cpu=1m', ...flags],
    targets: 1,
    isSettled: async (nodes) => (await addon.cpu()) === `${nodes}m`,
  };
}
const policy = { name: 'policy', ...(await setPolicyScene(cluster, namespace)) };
const subjects = [
  await bySingleFlags('polling'),
  await bySingleFlags('watching', '--skip-nodes=not-ready'),
  policy,
].map((subject) => {
  const report = join(scratchDir(), 'report');
  const env = {
    NODE_OPTIONS: `--require ${JSON.stringify(resolve('bench/soak-probe.cjs'))}`,
    SOAK_REPORT: report,
  };
  const args = [...subject.flags, '--poll-period=100', ...TIMEOUTS, ...OWN_PORTS];
  return { ...subject, report, nanny: startNanny(args, { account, port: wire.port, env }) };
});
process.on('exit', (status) => status && console.error(subjects.at(-1).nanny.stdout.slice(-6000)));

/** Stops the faults, waits for the right size, and takes stock of each process. */
async function settle() {
  await policy.stopBreaking();
  await changeNodes();
  return Promise.all(
    subjects.map(async ({ name, isSettled, targets, nanny, report }) => {
      await until(`the ${name} nanny to settle`, () => isSettled(nodesNow()), 120_000, 200);
      await nanny.polls(30 * targets, 'resources_within_limits');
      assert(await isSettled(nodesNow()));
      rmSync(report, { force: true });
      nanny.child.kill('SIGUSR2');
      await until('the probe', () => existsSync(report));
      const { pid } = nanny.child;
      return {
        name,
        descriptors: readdirSync(`/proc/${pid}/fd`).length,
        ...JSON.parse(readFileSync(report, 'utf8')),
        anonymousMiB: anonymousMiB(pid),
      };
    }),
  );
}

const faults = defineFaults({ cluster, wire, front, rotateToken, random });
const injected = {};
const startedAt = performance.now();
let [total, before] = [0, undefined];
await settle();
policy.startBreaking();
for (const name of drawFaults(faults, random)) {
  if (
    total >= Number(options.faults) &&
    before &&
    performance.now() - startedAt >= 1000 * Number(options.seconds)
  )
    break;
  await faults[name][1]();
  injected[name] = (injected[name] ?? 0) + 1;
  for (let changes = Math.floor(4 * random()); changes > 0; changes--) await changeNodes();
  await sleep(1200 * random());
  for (const { name, nanny } of subjects) assert(nanny.running, `the ${name} nanny died:\n${nanny.stderr}`);
  // Growth is counted from when every path has run once.
  if (++total !== Object.keys(faults).length) continue;
  before = await settle();
  policy.startBreaking();
}
const after = await settle();

const writes = account
  .requests()
  .filter(({ code, patch, uri }) => code === 200 && patch?.spec && !uri.includes('fragile'))
  .flatMap(({ patch: { spec }, uri, resource, at }) => {
    const cpu = (spec.template?.spec ?? spec).containers?.[0].resources.requests.cpu;
    const amount = cpu ? Number.parseInt(cpu, 10) : spec.replicas;
    // Some writes are of the annotation alone.
    return amount === undefined ? [] : [{ name: uri.split(/[/?]/)[7], resource, amount, at }];
  });
const untrue = writes.filter(
  ({ name, amount, at }) =>
    !truths.some(
      ({ nodes, from, to }) => wantedOf(name, nodes) === amount && from <= at && at <= to + FRESH_MS,
    ),
);
const byResource = Object.entries(Object.groupBy(writes, ({ resource }) => resource));
const goAways = await Promise.all(
  subjects.map(({ nanny }) => nanny.metric('pod_nanny_connections_discarded_total', { cause: 'goaway' })),
);
console.log(
  `${total} faults in ${Math.round((performance.now() - startedAt) / 1000)} s, with seed ${options.seed}:`,
  injected,
);
console.log(
  `${goAways.reduce((a, b) => a + b)} GOAWAYs, ${wire.dials} dials, ${truths.length - 1} changes of the node count`,
);
console.log(`${writes.length} writes, ${untrue.length} of them for a count that was not true`);
console.log(byResource.map(([resource, own]) => `${own.length} of ${resource}`).join(', '));
console.log('Rollbacks:', policy.rollbacks);
for (const [index, { name, ...now }] of after.entries()) {
  console.log(
    `${name}: ${Object.entries(now)
      .map(([key, value]) => `${key} ${+before[index][key].toFixed(1)} -> ${+value.toFixed(1)}`)
      .join(', ')}`,
  );
}

assert.deepEqual(byResource.map(([resource]) => resource).sort(), [
  'deployments',
  'deployments/scale',
  'pods/resize',
]);
assert(Object.values(policy.rollbacks).every((count) => count > 0));
assert.deepEqual(untrue, []);
for (const [index, { name, nanny, passingWatches = 0 }] of subjects.entries()) {
  assert.equal(nanny.stderr, '');
  assert.deepEqual(nanny.logs(/fight/), []);
  for (const [key, most] of Object.entries(MOST_GROWTH))
    assert(
      after[index][key] - before[index][key] <= most + passingWatches * (OF_A_WATCH[key] ?? 0),
      `${name}: ${key} grew`,
    );
}
console.log('The soak passed.');
process.exit();

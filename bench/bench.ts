// Measures the built nanny against a real API server, on Linux. docs/performance.md has the method.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { LIVELY_GAUGES, startCluster, untilGauge } from '../test/support/cluster.ts';
import { both, createNamespace } from '../test/support/objects.ts';
import { exitOnSignals } from '../test/support/scratch.ts';
import { inParallel, range } from '../test/support/wait.ts';
import { renderChart } from './chart.ts';
import * as cost from './cost.ts';
import { realisticNode, realisticPodSpec } from './realistic.ts';
import * as recovery from './recovery.ts';
import { BASELINE, OURS, peer, SIZING } from './subject.ts';

const { values: options } = parseArgs({
  options: {
    nodes: { type: 'string', default: '50,500,5000' },
    pods: { type: 'string', default: '50000' },
    polls: { type: 'string', default: '10000' },
    only: {
      type: 'string',
      default: 'recovery,targets,poll,start,memory,metrics,filters,containers,in-place',
    },
    peer: { type: 'string' },
    chart: { type: 'string' },
  },
});
const sizes = options.nodes
  .split(',')
  .map(Number)
  .sort((a, b) => a - b);
const [fewest, most] = [sizes[0], sizes.at(-1)];
const wanted = (part) => options.only.split(',').includes(part);
const nannies = { 'pod-nanny': OURS, ...(options.peer && { peer: peer(resolve(options.peer)) }) };
const programs = { 'pod-nanny': OURS, baseline: BASELINE, ...nannies };

exitOnSignals();
const cluster = await startCluster({ flags: LIVELY_GAUGES });
const { gitVersion } = await cluster.call('GET', '/version');
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, Node ${process.versions.node}, kube-apiserver ${gitVersion}\n`,
);
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
printRow('What', 'Target', ...Object.keys(programs));
printRow('---', '---', ...Object.keys(programs).map(() => '---'));

/** Measures each program in turn. A peer that lacks the feature has no result. */
async function each(measure, among = nannies) {
  const results = {};
  for (const [name, program] of Object.entries(among)) {
    results[name] = await measure(program).catch((error) => {
      if (name !== 'peer') throw error;
    });
  }
  return results;
}

function row(what, target, results, show, met = (_ours) => true) {
  const cell = (name) =>
    results[name] === undefined
      ? ''
      : show(results[name]) + (name === 'pod-nanny' && !met(results[name]) ? ' **missed**' : '');
  printRow(what, target, ...Object.keys(programs).map(cell));
}
const unit =
  (suffix, digits = 1) =>
  (value) =>
    `${value.toFixed(digits)}${suffix}`;
const [ms, seconds, MiB, count] = [unit(' ms'), unit(' s', 2), unit(' MiB'), unit('', 0)];
const atMost = (what, limit, results, show) =>
  row(what, show(limit).replace(/\.0+ /, ' '), results, show, (value) => value <= limit);
const pick = (results, key) =>
  Object.fromEntries(Object.entries(results).map(([name, result]) => [name, result?.[key]]));
const tallyRow = (what, limit, results) =>
  row(
    what,
    limit ? `peak ${limit} MiB, 1 list` : '1 list',
    results,
    ({ peakMiB, lists, cpuMs }) => `peak ${MiB(peakMiB)}, ${lists} list, ${ms(cpuMs)} a poll`,
    ({ peakMiB, lists }) => lists === 1 && !(peakMiB > limit),
  );

let nodes = 0;
async function growTo(size) {
  await inParallel(range(nodes, size), (index) =>
    cluster.call('POST', '/api/v1/nodes', realisticNode(`node-${index}`)),
  );
  nodes = size;
}

await growTo(fewest);
if (wanted('start'))
  atMost(
    'CPU from start to first resize',
    300,
    await each((program) => cost.startUp(cluster, program), programs),
    unit(' ms', 0),
  );
if (wanted('recovery')) {
  const after = (fault) => each((program) => recovery.afterFault(cluster, program, fault));
  atMost('Next resize after a TCP reset', 2, await after(recovery.reset), seconds);
  atMost('Next resize after a black hole', 6, await after(recovery.blackHole), seconds);
  atMost('Next resize after a token is replaced', 3, await after(recovery.replacedToken), seconds);
  atMost(
    'Dials in a 20 s outage, at a 100 ms period',
    30,
    await each((program) => recovery.dialsInOutage(cluster, program)),
    count,
  );
  atMost(
    'Rollouts in 25 s against a reverting writer',
    6,
    await each((program) => recovery.rolloutsInFight(cluster, program)),
    count,
  );
  atMost('Exit after SIGTERM', 1, await each((program) => recovery.secondsToStop(cluster, program)), seconds);
}
if (wanted('targets')) {
  const show = ({ cpuMs, kB, peakMiB, connections }) =>
    `${ms(cpuMs)} and ${kB.toFixed(0)} kB a poll, peak ${MiB(peakMiB)}, ${connections} connection`;
  row('200 targets', '', await each((program) => cost.manyTargets(cluster, program, 200)), show);
}

const bySize = Object.fromEntries(Object.keys(programs).map((name) => [name, {}]));
for (const size of sizes) {
  await growTo(size);
  if (!wanted('poll')) continue;
  const results = await each((program) => cost.poll(cluster, program, size), programs);
  for (const name of Object.keys(programs)) bySize[name][size] = results[name];
  atMost(`Bytes received a poll, ${size} nodes`, 8, pick(results, 'kB'), unit(' kB'));
  const limit = Math.min(1.5 * bySize['pod-nanny'][fewest].cpuMs, results.baseline.cpuMs / 10);
  if (size < 5000) row(`CPU a poll, ${size} nodes`, '', pick(results, 'cpuMs'), ms);
  else
    row(
      `CPU a poll, ${size} nodes`,
      `1.5 times that at ${fewest}, and a tenth of the baseline's`,
      pick(results, 'cpuMs'),
      ms,
      (value) => value <= limit,
    );
  atMost(`Peak memory, ${size} nodes`, 24, pick(results, 'peakMiB'), MiB);
}
if (options.chart) writeFileSync(options.chart, renderChart(bySize));

if (wanted('memory')) {
  const show = ({ samples, peakMiB }) =>
    `${MiB(samples[0])} after a tenth, ${MiB(samples[4])} after half, ${MiB(samples[9])} at the end, peak ${MiB(peakMiB)}`;
  const results = await each((program) => cost.longRun(cluster, program, most, Number(options.polls)));
  row(
    `Memory over ${options.polls} polls, ${most} nodes`,
    '24 MiB, flat',
    results,
    show,
    ({ peakMiB }) => peakMiB <= 24,
  );
}
if (wanted('metrics')) {
  await untilGauge(cluster, 'nodes', most);
  const results = await each((program) => cost.poll(cluster, program, most, ['--use-metrics']));
  atMost('`--use-metrics`, CPU a poll', 20, pick(results, 'cpuMs'), ms);
  atMost('`--use-metrics`, peak memory', 24, pick(results, 'peakMiB'), MiB);
}
if (wanted('filters')) {
  const tally = (flags) => each((program) => cost.tally(cluster, program, 'nodes', { flags }));
  const limit = most <= 5000 ? 48 : undefined;
  tallyRow(
    `Nodes by label, ${most} nodes`,
    limit,
    await tally([...SIZING, '--node-selector=type!=virtual-kubelet']),
  );
  tallyRow(`Nodes by state, ${most} nodes`, limit, await tally([...SIZING, '--skip-nodes=not-ready']));
  const asCpa = [
    '--target=deployment/addon',
    '--configmap=scaler',
    '--default-params={"linear":{"coresPerReplica":256,"nodesPerReplica":16}}',
  ];
  tallyRow(`As cluster-proportional-autoscaler, ${most} nodes`, limit && 28, await tally(asCpa));
  tallyRow(`Cores, ${most} nodes`, limit, await tally(cost.withPolicy([cost.perCore('addon')])));
}

const crowd = await createNamespace(cluster, 'crowd');
const resources = both({ cpu: '100m' });
const spec = realisticPodSpec(resources);
const daemons = wanted('in-place') ? Math.min(5000, Number(options.pods)) : 0;
if (daemons > 0) {
  const { metadata } = await (await crowd.createWorkload({ kind: 'DaemonSet', pod: spec })).read();
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'addon', uid: metadata.uid, controller: true },
  ];
  const status = {
    phase: 'Running',
    containerStatuses: spec.containers.map(({ name, image }) => ({
      name,
      image,
      ready: true,
      resources,
      state: { running: {} },
    })),
  };
  await inParallel(range(0, daemons), (index) =>
    crowd.createPod(`daemon-${index}`, { labels: { app: 'addon' }, ownerReferences, spec, status }),
  );
  const flags = [
    '--namespace=crowd',
    '--target=daemonset/addon',
    '--container=main',
    '--cpu=100m',
    '--resize-mode=in-place',
  ];
  tallyRow(
    `In place, a DaemonSet of ${daemons} pods`,
    undefined,
    await each((program) => cost.tally(cluster, program, 'pods', { flags, periodMs: 1000 })),
  );
}
if (wanted('containers')) {
  await inParallel(range(daemons, Number(options.pods)), (index) =>
    crowd.createPod(`pod-${index}`, { spec }),
  );
  const flags = [...SIZING, '--scaling-mode=container-proportional'];
  tallyRow(
    `Containers, ${options.pods} pods`,
    64,
    await each((program) => cost.tally(cluster, program, 'pods', { flags })),
  );
}
process.exit();

// One seeded run: a storm of growth and faults, and then a calm in which everything must settle.
import assert from 'node:assert/strict';
import { seeded } from '../../bench/soak-faults.ts';
import { readPolicyFile } from '../../src/config/policy-file.ts';
import { slotsOf } from '../../src/sizing/policy.ts';
import { differences } from '../../src/sizing/resources.ts';
import { sized } from '../support/fixtures.ts';
import { MI, ModelCluster } from './model.ts';
import { Referee } from './referee.ts';
import { Replica } from './replica.ts';

const PERIOD_MS = 10_000;
const STORM_POLLS = 400;
/** Longer than the longest hold in a fight, plus the OOM guard. */
const CALM = { polls: 160, periodMs: 60_000 };
const TRACE_LINES = Number(process.env.TRACE_LINES ?? 25);
const FAULTS = [
  'failed count',
  'failed read',
  'lost request',
  'lost answer',
  'conflict',
  'refusal',
  'killed before a write',
  'killed after a write',
];
const BORN_AS = { cpu: '50m', memory: '256Mi' };

export async function simulate(seed) {
  const random = seeded(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const lines = [];
  const bornAs = sized({ requests: BORN_AS, limits: BORN_AS }, 'main');
  const cluster = new ModelCluster(pick(1, 2, 3, 5), bornAs);
  cluster.restartsOn = pick(undefined, ['main cpu', 'main memory']);
  cluster.memoryGrain = pick(1n, 1n, 64n * MI);

  const settings = {
    resizeMode: pick('recreate', 'recreate', 'in-place', 'in-place-or-recreate'),
    ...pick({}, { threshold: 5 }, { estimator: 'exponential', minClusterSize: 4 }, { estimator: 'band' }),
    scaleUpDelay: pick('0', '0', '2m'),
    scaleDownDelay: pick('0', '5m'),
    scaleDownWindow: pick('0', '0', '3m'),
    resizeGracePeriod: '1m',
  };
  let reloads = 0;
  const loadTarget = () => {
    const main = {
      cpu: { base: `${100 + reloads++}m`, perNode: '10m' },
      memory: { base: '100Mi', perNode: '10Mi' },
    };
    const targets = [{ workload: 'deployment/addon', containers: { main }, ...settings }];
    return readPolicyFile({ apiVersion: 'pod-nanny/v1', kind: 'NannyPolicy', targets }, 'ns', () => {})
      .targets[0];
  };

  // Each run meets only some kinds of trouble, so that one kind does not hide what another would show.
  const faults = new Set(FAULTS.filter(() => random() < 0.4));
  const world = {
    cluster,
    random,
    target: loadTarget(),
    polls: 0,
    savesSucceed: !faults.has('refusal'),
    strikes: (fault) => faults.has(fault) && random() < (fault.startsWith('failed') ? 0.03 : 0.15),
    trace(line) {
      lines.push(`${new Date(cluster.now).toISOString().slice(8, 19)} ${line}`);
      if (lines.length > TRACE_LINES) lines.shift();
    },
  };
  const referee = new Referee(world);
  world.referee = referee;
  const replicas = [new Replica('a', world), new Replica('b', world)];
  const elected = random() < 0.7;

  const changeNodes = (by) => {
    cluster.nodes = Math.min(Math.max(cluster.nodes + by, 1), 60);
    return `to ${cluster.nodes}`;
  };
  const reverting = (resources) => {
    referee.provokedAt = cluster.now;
    return differences(slotsOf(world.target), resources, bornAs);
  };
  /** What may happen before a poll, each with its chance. */
  const happenings = {
    'the cluster grows': [0.06, () => changeNodes(pick(1, 1, 2, 9))],
    'the cluster shrinks': [0.05, () => changeNodes(-pick(1, 1, 2, 9))],
    restart: [0.02, () => pick(...replicas).restart()],
    failover: [0.02, () => replicas.reverse()[1].standBy()],
    reload: [0.005, () => Object.assign(world, { target: loadTarget() })],
    'OOM kill': [0.005, () => cluster.oomKill(pick(...cluster.pods))],
    'a pod is deleted': [0.02, () => cluster.pods.shift()?.name],
    'the kubelet answers': [
      0.03,
      () =>
        (cluster.verdict = pick(
          'apply',
          'apply',
          'apply',
          'restart',
          'ignore',
          'Deferred',
          'Infeasible',
          'Error',
        )),
    ],
    'a rival reverts': [0.03, () => cluster.writeTemplate('helm', reverting(cluster.workload.resources))],
    'a rival replaces the object': [
      0.01,
      () => {
        cluster.writeTemplate('kubectl-replace', reverting(cluster.workload.resources), '');
        referee.annotationLost();
      },
    ],
    'the workload is created again': [
      0.02,
      () => {
        cluster.create(bornAs);
        referee.annotationLost();
      },
    ],
  };
  const possible = Object.entries(happenings).filter(([name]) => name.includes('grows') || random() < 0.5);

  async function step(periodMs) {
    cluster.advance(periodMs);
    const [first, second] = replicas;
    if (elected) return first.poll();
    // Without an election both poll, and one may count before the other has counted and written.
    const overtake = async () => {
      if (faults.size > 0 && random() < 0.05) world.trace(`the cluster grows ${changeNodes(1)}`);
      await second.poll();
    };
    return first.poll(overtake);
  }

  try {
    for (let poll = 0; poll < STORM_POLLS; poll++) {
      await step(PERIOD_MS);
      for (const [name, [chance, happen]] of possible) {
        if (random() >= chance || cluster.pods.length === 0) continue;
        const detail = happen();
        world.trace(typeof detail === 'string' ? `${name} ${detail}` : name);
      }
    }
    faults.clear();
    cluster.verdict = 'apply';
    world.trace('the faults stop');
    for (let poll = 0; poll < CALM.polls; poll++) await step(CALM.periodMs);
    referee.checkSettled();

    const { writes } = referee;
    for (let poll = 0; poll < 5; poll++) assert.equal((await step(PERIOD_MS)).verdict.kind, 'kept');
    assert.equal(referee.writes, writes, 'it goes on writing');
  } catch (error) {
    const scene = JSON.stringify({
      ...settings,
      elected,
      pods: cluster.replicas,
      rounding: cluster.memoryGrain > 1n,
    });
    throw new Error(`seed ${seed}: ${error.message}\n${scene}\n${lines.join('\n')}`, { cause: error });
  }
  return { polls: world.polls, writes: referee.writes };
}

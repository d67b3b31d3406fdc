// One seeded run: a storm of growth and faults, and then a calm in which everything must settle.
import assert from 'node:assert/strict';
import { seeded } from '../../bench/soak-faults.ts';
import { readPolicyFile } from '../../src/config/policy/policy-file.ts';
import { LONGEST_BOUND_MS } from '../../src/planner/bounds.ts';
import { slotsOf } from '../../src/sizing/policy.ts';
import { MILLI } from '../../src/sizing/quantity.ts';
import { differences } from '../../src/sizing/resources.ts';
import { sized } from '../support/fixtures.ts';
import { ModelCluster } from './model.ts';
import { Referee } from './referee.ts';
import { Replica } from './replica.ts';
import { MEMORY_LIMIT, MI } from './sizes.ts';

const PERIOD_MS = 10_000;
/** A pod must be seen ready for a minute, by polls that may fail. */
const TO_PROVE_MS = 120_000;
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
const BORN_AS = { cpu: '250m', memory: '256Mi' };

/** Each leaves the addon well at the size that it is born with, and makes some of the policy's sizes fail. */
const HAZARDS = {
  'needs memory': ({ needs }) => Object.assign(needs, { memory: 190n * MI }),
  'needs CPU': ({ needs }) => Object.assign(needs, { cpu: 170n * MILLI }),
  'a LimitRange': ({ room }) => Object.assign(room, { limitRange: 384n * MI }),
  'small nodes': ({ room }) => Object.assign(room, { node: 400n * MI }),
  'full nodes': ({ room }) => Object.assign(room, { free: 350n * MI }),
  'a quota': (cluster) => Object.assign(cluster, { quota: BigInt(cluster.replicas + 1) * 300n * MI }),
};

export async function simulate(seed) {
  const random = seeded(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const lines = [];
  const bornAs = sized({ requests: BORN_AS, limits: BORN_AS }, 'main');
  const cluster = new ModelCluster(pick(1, 2, 3, 5), bornAs);
  cluster.style = pick('Deployment', 'Deployment', 'Recreate', 'StatefulSet', 'DaemonSet');
  cluster.startMs = pick(0, 0, 0, 40_000, 200_000);
  const hazards = random() < 0.5 ? [] : Object.keys(HAZARDS).filter(() => random() < 0.3);
  for (const name of hazards) HAZARDS[name](cluster);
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
  for (const right of ['limits', 'nodes', 'evict']) cluster.may[right] = random() < 0.6;
  cluster.may.pods = settings.resizeMode !== 'recreate' || random() < 0.8;
  let reloads = 0;
  const loadTarget = () => {
    const main = {
      cpu: { base: `${100 + reloads++}m`, perNode: '10m' },
      memory: { base: '100Mi', perNode: '10Mi' },
    };
    const targets = [
      {
        workload: `${cluster.style.endsWith('Set') ? cluster.style : 'deployment'}/addon`,
        containers: { main },
        ...settings,
      },
    ];
    return readPolicyFile({ apiVersion: 'pod-nanny/v1', kind: 'NannyPolicy', targets }, 'ns', () => {})
      .targets[0];
  };

  // Each run meets only some kinds of trouble, so that one kind does not hide what another would show.
  const faults = new Set(FAULTS.filter(() => random() < 0.4));
  // It draws no random number, so that the seeds that are known to be hard stay so.
  if (seed % 5 === 2) faults.add('slow watch');
  const world = {
    cluster,
    random,
    target: loadTarget(),
    polls: 0,
    faultless: faults.size === 0,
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
    referee.trialImpossible();
    return differences(slotsOf(world.target), resources, bornAs);
  };
  const excusing = (mishap) => {
    referee.excusedAt = cluster.now;
    return mishap();
  };
  const killNode = (pod) => {
    // From the status alone, a dead node looks like a pod that does not start.
    if (!cluster.may.pods) referee.excusedAt = cluster.now;
    cluster.update(pod, { nodeLost: true });
  };
  const deleteOldestPod = () => {
    const { name, createdAt } = cluster.pods.shift();
    if (cluster.now - createdAt < cluster.startMs + TO_PROVE_MS) referee.startCutShortAt = cluster.now;
    return name;
  };
  const setImage = (image) => {
    if (image === cluster.workload.image) return;
    referee.trialImpossible();
    Object.assign(cluster.workload, { image, version: cluster.workload.version + 1 });
    // A StatefulSet would wait for them for ever, which is no business of the nanny's.
    if (image === 'good') cluster.pods = cluster.pods.filter((pod) => pod.image === 'good');
  };
  /** What may happen before a poll, each with its chance. */
  const happenings = {
    'the cluster grows': [0.06, () => changeNodes(pick(1, 1, 2, 9))],
    'the cluster shrinks': [0.05, () => changeNodes(-pick(1, 1, 2, 9))],
    restart: [0.02, () => pick(...replicas).restart()],
    failover: [0.02, () => replicas.reverse()[1].standBy()],
    reload: [0.005, () => Object.assign(world, { target: loadTarget() })],
    'OOM kill': [0.005, () => excusing(() => cluster.oomKill(pick(...cluster.pods)))],
    'a node dies': [0.005, () => killNode(pick(...cluster.pods))],
    'a person pauses or resumes': [
      0.01,
      () =>
        Object.assign(cluster.workload, {
          pause: cluster.workload.pause ? undefined : { until: Number.POSITIVE_INFINITY },
        }),
    ],
    'a bad image comes or goes': [0.005, () => setImage(cluster.workload.image === 'good' ? 'bad' : 'good')],
    'a pod is deleted': [0.02, deleteOldestPod],
    'the kubelet answers': [
      0.03,
      () =>
        excusing(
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
        ),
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
    if (elected) return heed(await first.poll());
    // Without an election both poll, and one may count before the other has counted and written.
    const overtake = async () => {
      if (faults.size > 0 && random() < 0.05) world.trace(`the cluster grows ${changeNodes(1)}`);
      await second.poll();
    };
    return heed(await first.poll(overtake));
  }

  /** A person deletes a pod when the nanny asks for that, and only then. */
  function heed(status) {
    const messages = [status.verdict.failure, ...status.conditions].map((part) => part?.message).join();
    if (/delete (the )?pod|OOM-killed again/.test(messages) && random() < 0.2)
      cluster.deletePod(cluster.pods.find(({ ready }) => !ready));
    return status;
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
    cluster.workload.pause = undefined;
    setImage('good');
    cluster.pods = cluster.pods.filter(({ nodeLost }) => !nodeLost);
    world.trace('the faults stop');
    const calm = async () => {
      for (let poll = 0; poll < CALM.polls; poll++) await step(CALM.periodMs);
    };
    await calm();
    referee.checkRunning();
    if (hazards.length === 0) {
      // A size may have been blamed for one of the mishaps, so its bound has to run out.
      const remembered = replicas.some(({ state }) => state.stored.bounds.length > 0);
      if (remembered || cluster.workload.annotation?.includes('bounds'))
        await step(LONGEST_BOUND_MS).then(calm);
      referee.checkSettled();
    }

    const { writes, refusedRollbacks } = referee;
    for (let poll = 0; poll < 5; poll++) await step(PERIOD_MS);
    // A pod that a quota keeps from its last good size is worth another try, every few minutes.
    const retries = referee.refusedRollbacks - refusedRollbacks;
    assert.equal(referee.writes - retries, writes, 'it goes on writing');
    assert(retries <= replicas.length * cluster.replicas, 'it retries without a pause');
  } catch (error) {
    const scene = JSON.stringify({
      ...settings,
      elected,
      pods: cluster.replicas,
      style: cluster.style,
      startMs: cluster.startMs,
      may: cluster.may,
      hazards,
      rounding: cluster.memoryGrain > 1n,
    });
    for (const { name, phase, ready, resources, resize } of cluster.pods)
      lines.push(
        `${name} is ${phase}, ${ready ? 'ready' : 'not ready'}, at ${resources.get(MEMORY_LIMIT) / MI}Mi ${resize?.reason ?? ''}`,
      );
    throw new Error(`seed ${seed}: ${error.message}\n${scene}\n${lines.join('\n')}`, { cause: error });
  }
  return { polls: world.polls, writes: referee.writes };
}

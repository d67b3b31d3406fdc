// Drives the planner through a history, on a virtual clock. The addon is one pod, and a new size is in force at the next row.
import { NO_HISTORY } from '../../planner/history/history.ts';
import { steadyMs } from '../../planner/model/health.ts';
import type { Observation, PodView, UsageView, WorkloadView } from '../../planner/model/observation.ts';
import { INITIAL_STATE } from '../../planner/model/state.ts';
import { type Condition, LEARNING_CONDITIONS } from '../../planner/model/status.ts';
import { record } from '../../planner/record.ts';
import { plannerFor } from '../../reconcile/poll.ts';
import { estimate } from '../../sizing/estimate.ts';
import { learns, type Target } from '../../sizing/policy.ts';
import { asNumber, type Quantity } from '../../sizing/quantity.ts';
import { type Resources, type Slot, slotKey } from '../../sizing/resources.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { durationsOf, type Row } from '../usage/rows.ts';

/** What a policy would have done to the memory of an addon. */
export interface Replay {
  sizes: { from: number; request: Quantity | undefined; limit: Quantity | undefined }[];
  minutesDown: number;
  /** The share of the limit, or else of the request, that was not used. */
  slack: number;
  resizes: number;
  /** The first time that each trouble of learning was reported. */
  notes: (Condition & { at: number })[];
}

/** The target has one container. */
export async function replay(target: Target, rows: readonly Row[]): Promise<Replay> {
  const planFor = await plannerFor(target);
  const container = target.rules[0]?.container ?? '';
  const inForce = (field: Slot['field'], resource = 'memory') =>
    pod.shape.resources.get(slotKey({ container, field, resource }));
  const start = rows[0]?.at ?? 0;
  const born = estimate(target, rows[0]?.counts ?? {}, new Map()).flatMap(({ wanted, ...slot }) =>
    wanted === undefined ? [] : [[slotKey(slot), wanted] as const],
  );
  let pod = newPod(new Map(born), start - 1);
  let state = INITIAL_STATE;
  const result: Replay = { sizes: [], minutesDown: 0, slack: 0, resizes: 0, notes: [] };
  const durations = durationsOf(rows);
  let [used, given] = [0, 0];
  // A formula that is content, and waits for nothing, has the same answer to the same question.
  let isAtRest = false;

  for (const [index, row] of rows.entries()) {
    const [request, limit] = [inForce('requests'), inForce('limits')];
    const last = result.sizes.at(-1);
    if (!last || last.request !== request || last.limit !== limit)
      result.sizes.push({ from: row.at, request, limit });
    const [room, lengthMs] = [asNumber(limit ?? request ?? 0n), durations[index] ?? 0];
    const isKilled = limit !== undefined && (row.memory ?? 0) > room;
    if (isKilled) result.minutesDown += lengthMs / MINUTE_MS;
    if (row.memory !== undefined) {
      used += Math.min(row.memory, room) * lengthMs;
      given += room * lengthMs;
    }

    const isAsBefore = isKilled !== pod.ready && row.counts === rows[index - 1]?.counts;
    pod = isKilled ? killed(pod, container, row.at) : running(pod);
    if (isAtRest && isAsBefore) continue;
    const now = { wall: row.at, uptime: row.at - start };
    const isSampled =
      now.uptime - (state.transient.usage?.readAt ?? Number.NEGATIVE_INFINITY) >= steadyMs(target);
    const observation: Observation = {
      now,
      census: row,
      mode: 'live',
      workload: workloadOf(pod, container),
      pods: { pods: [pod], complete: true, outdated: NO_PODS, denied: undefined },
      usage: isSampled ? usageOf(isKilled ? undefined : row, container, inForce('limits', 'cpu')) : undefined,
      ...UNBOUNDED,
    };
    const planned = planFor(observation, state);
    if ('needs' in planned) throw new Error(`a replay has no ${planned.needs} to give`);
    state = planned.state;
    const { verdict, conditions } = planned.status;
    isAtRest =
      !learns(target) && verdict.kind === 'kept' && !conditions.some(({ type }) => type === 'on-trial');
    for (const action of planned.actions) {
      if (action.kind !== 'write-workload') continue;
      state = record(target, state, action, {
        kind: 'done',
        resources: action.resources,
        at: now,
        random: 0,
      });
      pod = newPod(action.resources, row.at + 1);
    }
    for (const condition of conditions) {
      const isOfLearning = LEARNING_CONDITIONS.some((type) => type === condition.type);
      if (isOfLearning && !result.notes.some(({ type }) => type === condition.type))
        result.notes.push({ ...condition, at: row.at });
    }
  }
  return { ...result, slack: given > 0 ? 1 - used / given : 0, resizes: result.sizes.length - 1 };
}

const NO_PODS: ReadonlySet<string> = new Set();
const NO_ANNOTATION = { history: NO_HISTORY };
/** The namespace has no limits, the nodes are large enough, and no other target rolls out. */
const UNBOUNDED = {
  limits: { allowances: [], quotas: [], fingerprint: '', denials: [] },
  nodes: { nodes: [], denials: [] },
  stranded: NO_PODS,
  turn: true,
};

const newPod = (resources: Resources, createdAt: number): PodView => ({
  uid: `${createdAt}`,
  name: 'addon',
  version: '',
  isOwn: false,
  createdAt,
  ordinal: undefined,
  phase: 'running',
  scheduled: true,
  lacks: [],
  nodeLost: false,
  hasRun: true,
  waitingFor: undefined,
  eviction: undefined,
  hasRestarted: false,
  oomLoop: undefined,
  ready: true,
  readyChangedAt: createdAt,
  shape: { resources, actual: undefined, restartsOn: [], incomplete: false },
  resize: undefined,
  writer: undefined,
  oomKills: [],
});

const killed = (pod: PodView, container: string, at: number): PodView => ({
  ...pod,
  ready: false,
  readyChangedAt: at,
  hasRestarted: true,
  oomLoop: pod.ready ? undefined : container,
  oomKills: [{ container, at, startedAt: pod.readyChangedAt }],
});

const running = (pod: PodView): PodView => (pod.ready ? pod : { ...pod, ready: true, oomLoop: undefined });

/** A container that is killed leaves no sample, and one that is throttled shows its limit. */
function usageOf(row: Row | undefined, container: string, cpuLimit: Quantity | undefined): UsageView {
  const cpu = cpuLimit && row?.cpu ? Math.min(row.cpu, asNumber(cpuLimit)) : row?.cpu;
  const sample = (resource: string, amount: number | undefined) =>
    row && amount !== undefined
      ? [{ pod: 'addon', container, resource, at: row.at, amount: BigInt(Math.round(amount * 1e9)) }]
      : [];
  return { samples: [...sample('memory', row?.memory), ...sample('cpu', cpu)] };
}

function workloadOf({ shape, ready }: PodView, container: string): WorkloadView {
  return {
    uid: 'addon',
    resources: shape.resources,
    annotation: NO_ANNOTATION,
    writers: [],
    pause: undefined,
    pauseIsMisstated: false,
    layout: { together: [container], alone: [] },
    podAllowances: [],
    podLevel: [],
    templateHashes: [''],
    rollout: {
      controlled: true,
      observed: true,
      desired: 1,
      partition: 0,
      firstOrdinal: 0,
      total: 1,
      updated: 1,
      ready: Number(ready),
      available: Number(ready),
      paused: false,
      moves: true,
      stopsFirst: false,
      surges: true,
      onEveryNode: false,
      ordered: false,
      tellsOfRefusals: true,
      creationFailure: undefined,
    },
  };
}

import type { Reading } from '../census/census.ts';
import { readFailure } from '../kube/api/classify.ts';
import type { Action, Answer } from '../planner/actions.ts';
import type { Instant, Lookups, Mode, Observation, WorkloadView } from '../planner/observation.ts';
import { type Plan, plan, planForAbsence, planForFailedRead } from '../planner/plan.ts';
import { record } from '../planner/record.ts';
import type { TargetState } from '../planner/state.ts';
import { afterAction, concluded, type Happening, type TargetStatus } from '../planner/status.ts';
import type { Need } from '../planner/step.ts';
import type { Target } from '../sizing/policy.ts';
import { jittered } from '../util/backoff.ts';
import { WorkloadError } from './read-workload.ts';

export type Recollection = Pick<Observation, 'workload' | 'pods'>;

/** The cluster, as one target's poll sees it. The nanny, `check` and the simulation each bring their own. */
export interface TargetAccess {
  now(): Instant;
  random(): number;
  pause(delayMs: number): Promise<void>;
  /** It may be asked several times in a poll, and answers from memory while its counts are fresh. */
  readCounts(): Promise<Reading>;
  /** What was read before, if watches say that it is still so. It never throws. */
  recall(): Promise<Recollection | undefined>;
  readWorkload(): Promise<WorkloadView>;
  /** Makes a costly read, about the workload that was read last. */
  lookUp(need: Need): Promise<Lookups>;
  apply(action: Action): Promise<Answer>;
}

export interface PollOutcome {
  state: TargetState;
  status: TargetStatus;
}

const MAX_PASSES = 4;
const CONFLICT_PAUSE_MS = 50;

/**
 * One poll of one target: read, plan, apply, record. It never throws. An answer that changes what should
 * be done, such as a conflict or a pod that refuses its resize, is followed by another pass from the start.
 */
export async function poll(
  target: Target,
  previous: TargetState,
  access: TargetAccess,
  mode: Mode,
): Promise<PollOutcome> {
  let state = previous;
  const happenings: Happening[] = [];
  for (let pass = 1; ; pass++) {
    const planned =
      (await planFromMemory(target, state, access, mode)) ?? (await readAndPlan(target, state, access, mode));
    const { status, again, ...applied } = await applyAndRecord(target, planned, access);
    state = applied.state;
    happenings.push(...status.happenings);
    if (!again || pass === MAX_PASSES) return { state, status: concluded(status, happenings) };
    await access.pause(jittered(CONFLICT_PAUSE_MS * pass, access.random()));
  }
}

/** Memory is good only for finding that there is nothing to do. Every write is planned from a fresh read. */
async function planFromMemory(
  target: Target,
  state: TargetState,
  access: TargetAccess,
  mode: Mode,
): Promise<Plan | undefined> {
  const recalled = await access.recall();
  const reading = recalled && (await access.readCounts());
  if (!reading || 'failure' in reading) return undefined;
  const planned = plan(target, { ...recalled, ...reading, now: access.now(), mode }, state);
  return 'needs' in planned || planned.actions.length > 0 ? undefined : planned;
}

async function readAndPlan(
  target: Target,
  state: TargetState,
  access: TargetAccess,
  mode: Mode,
): Promise<Plan> {
  const first = await access.readCounts();
  if ('failure' in first) return planForFailedRead(state, 'count', first.failure);
  try {
    const workload = await access.readWorkload();
    for (let lookups: Lookups = {}; ; ) {
      // The last read may have been slow, and no plan is made from an old count.
      const reading = await access.readCounts();
      if ('failure' in reading) return planForFailedRead(state, 'count', reading.failure);
      const planned = plan(target, { ...lookups, ...reading, workload, now: access.now(), mode }, state);
      if (!('needs' in planned)) return planned;
      lookups = { ...lookups, ...(await access.lookUp(planned)) };
    }
  } catch (error) {
    if (target.optional && error instanceof WorkloadError && error.absent)
      return planForAbsence(state, first.counts);
    return planForFailedRead(state, 'read', readFailure(error), first.counts);
  }
}

async function applyAndRecord(target: Target, planned: Plan, access: TargetAccess) {
  let { state, status } = planned;
  for (const action of planned.actions) {
    const result = { ...(await access.apply(action)), at: access.now(), random: access.random() };
    state = record(target, state, action, result);
    status = afterAction(status, action, result);
    if (callsForAnotherPass(state, action, result)) return { state, status, again: true };
    if (status.verdict.kind === 'failed' && result.kind !== 'done') break;
  }
  return { state, status, again: false };
}

function callsForAnotherPass({ transient }: TargetState, action: Action, answer: Answer): boolean {
  if ('pod' in action) return answer.kind === 'refused';
  // What the answer to a write has taught must be saved before the rollout ends a sidecar.
  return answer.kind === 'outdated' || (answer.kind === 'done' && transient.unsaved);
}

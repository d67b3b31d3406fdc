import type { Target } from '../sizing/policy.ts';
import { describeChanges } from '../sizing/resources.ts';
import { formatTime } from '../util/text.ts';
import { describeBounds } from './bounds.ts';
import type { Observation } from './observation.ts';
import { standingResize } from './rollout.ts';
import type { Condition } from './status.ts';
import type { Situation } from './step.ts';

const DAY_MS = 24 * 3_600_000;

/** Whether the target or the annotation on its workload says that nothing may be written. */
export const isPaused = (target: Target, { workload, now }: Observation): boolean =>
  target.paused || now.wall < (workload.pause?.until ?? 0);

/** The conditions that follow from the state, as opposed to those that a step has found. */
export function conditionsOf(situation: Situation): Condition[] {
  const { oomLoop, findings } = situation.state.transient;
  const conditions = [...describePause(situation), ...describeBounds(situation), ...findings];
  if (oomLoop)
    conditions.push({
      type: 'oom-loop',
      message: `${oomLoop.container} is OOM-killed again and again in pod ${oomLoop.pod}`,
    });
  const trial = situation.target.resizeMode === 'in-place' ? undefined : standingResize(situation)?.trial;
  if (trial) conditions.push({ type: 'on-trial', message: `${describeChanges(trial)} is on trial` });
  return conditions;
}

function describePause({ target, workload: { pause }, state, now }: Situation): Condition[] {
  const { pausedSince } = state.transient;
  if (pausedSince === undefined) return [];
  const forLong = now.uptime - pausedSince >= DAY_MS;
  let by = 'by its policy';
  if (!target.paused && pause) {
    by = 'by its annotation';
    if (pause.unreadable !== undefined)
      by += `, whose value ${pause.unreadable} cannot be read; use true, or a time such as 2030-01-31T18:00:00Z`;
    else if (Number.isFinite(pause.until)) by += ` until ${formatTime(pause.until)}`;
  }
  const message = `${forLong ? 'has been paused for over a day' : 'is paused'} ${by}`;
  return [{ type: 'paused', message, routine: !forLong && pause?.unreadable === undefined }];
}

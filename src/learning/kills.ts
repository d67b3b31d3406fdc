// After an OOM kill the limit gets a floor, a step above the one that was too low.
import { isClimbing, isLeaking } from './anomaly.ts';
import { shapeOf } from './demand.ts';
import { amountAt, covering } from './line.ts';
import {
  type Evidence,
  type Kill,
  type Knowledge,
  type LastKill,
  type Subject,
  withEvidence,
} from './model.ts';
import { COUNT, MOST_UNEXPLAINED_KILLS, SETTLING_MS, STEP } from './tuning.ts';

/** The same kill may be given again and again. */
export function withKill(knowledge: Knowledge, subject: Subject, kill: Kill): Knowledge {
  const { evidence } = knowledge;
  const { count, now, limitRule } = subject;
  const last = evidence.kill;
  const [at, limit] = [Math.min(kill.at, now), Math.ceil(kill.limit)];
  if (last && kill.at <= last.at && limit <= last.limit) return knowledge;
  // More is wanted already, and this pod has yet to get it, or may not.
  if (last && floorAt(evidence, subject, count) > COUNT.near * limit)
    return withEvidence(knowledge, {
      kill: { ...last, at: Math.max(at, last.at), limit: Math.max(limit, last.limit) },
    });

  const atStart = kill.at - kill.startedAt < SETTLING_MS;
  const leaks = !atStart && (isClimbing(evidence) || isLeaking(evidence));
  // A node that is short of memory kills with the same reason, and a leak would only be killed later.
  const isUnexplained = leaks || (kill.lastUse === undefined ? !atStart : kill.lastUse < limit / 2);
  const unexplained = (last?.unexplained ?? 0) + Number(isUnexplained);
  const takesStep =
    limit > 0 && limitRule.kind !== 'unmanaged' && !(isUnexplained && unexplained > MOST_UNEXPLAINED_KILLS);
  // A limit that is not tied to the request costs nothing, so it takes the larger step.
  const step = kill.lastUse !== undefined && limitRule.kind === 'ratio' ? STEP.afterRunning : STEP.blind;
  const next: LastKill = {
    at,
    hour: evidence.hours,
    limit,
    floor: takesStep ? { count, amount: Math.ceil(step * limit) } : (last?.floor ?? { count, amount: 0 }),
    steps: (last?.steps ?? 0) + Number(takesStep && !atStart),
    unexplained: Math.min(unexplained, MOST_UNEXPLAINED_KILLS),
    atStart,
    explained: false,
  };
  return withEvidence(knowledge, {
    kill: next,
    leakHour: leaks ? evidence.hours : evidence.leakHour,
    // The use was real after all, and the next sample sets the cap anew.
    sufficient: isUnexplained ? evidence.sufficient : undefined,
  });
}

/** If the container was given less than its step at some count, as under a quota or by a rollback, that is the limit to keep. */
export function withLimitInForce(knowledge: Knowledge, subject: Subject, count: number): Knowledge {
  const { evidence } = knowledge;
  const { kill } = evidence;
  const { limit } = subject;
  const isCut = kill && limit > kill.limit && COUNT.near * limit < floorAt(evidence, subject, count);
  return isCut
    ? withEvidence(knowledge, { kill: { ...kill, floor: { count, amount: Math.floor(limit) } } })
    : knowledge;
}

const floorAt = (evidence: Evidence, subject: Subject, count: number) =>
  amountAt(covering(shapeOf(evidence, subject), evidence.kill ? [evidence.kill.floor] : []), count);

// What OOM kills teach: a floor for the limit, a step above the one that was too low.
import type { Allowance } from '../../sizing/confine.ts';
import { amountAt, covering } from '../../sizing/line.ts';
import { inGrains } from '../../sizing/quantity.ts';
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import type { Kill } from '../history/learnt.ts';
import { sizedAt } from '../model/health.ts';
import type { OomKill, PodView, Sample } from '../model/observation.ts';
import type { Observed } from '../model/stages.ts';
import type { Condition } from '../model/status.ts';
import { isClimbing } from './runaway.ts';
import { DAYS_KEPT, HOURS_A_DAY, knowing, limitIn, type Study, spell } from './study.ts';
import { countOfSample, settledCount } from './trend.ts';
import { withPoint } from './usage.ts';

/** A container that was seen to run was probably not far short. */
const STEP = { afterRunning: 1.5, blind: 2 };
/** A container that is killed this soon after its start is in a loop. */
const LOOP_MS = 10 * MINUTE_MS;
const RECENT_MS = HOUR_MS;
const MOST_DOUBTS = 2;

/** The least limit at a count, or 0. */
export const floorAt = ({ shape, learnt: { kill } }: Study, count: number): number =>
  kill ? amountAt(covering(shape, [kill.floor]), Math.max(count, 1)) : 0;

export function afterKills(
  given: Study,
  { live, now }: Observed,
  samples: readonly Sample[],
  forgottenAt = 0,
): Study {
  if (given.rule.resource !== 'memory') return given;
  let study = aged(given);
  for (const pod of live) {
    for (const kill of pod.oomKills) {
      const isNews =
        kill.container === study.rule.container && kill.at > Math.max(now.wall - RECENT_MS, forgottenAt);
      if (isNews && isAtKnownLimit(study, pod, kill)) study = afterKill(study, pod, kill, samples, now.wall);
    }
  }
  return study;
}

/** A floor gives way to the peaks after a day if samples have shown the need, and otherwise after a week. */
function aged(study: Study): Study {
  const { kill, hours, suspicion } = study.learnt;
  if (!kill || suspicion) return study;
  if (hours - kill.hour > HOURS_A_DAY * (kill.explained ? 1 : DAYS_KEPT))
    return knowing(study, { kill: undefined });
  const explains = !kill.explained && kill.limit > 0 && study.lately.use > kill.limit;
  return explains ? knowing(study, { kill: { ...kill, explained: true, doubts: 0 } }) : study;
}

/** A pod in an OOM loop goes on being killed at its old limit after a resize in place. */
const isAtKnownLimit = ({ learnt }: Study, pod: PodView, { at, startedAt }: OomKill): boolean =>
  !pod.writer?.isNanny ||
  (at > sizedAt(pod) && (at - startedAt >= LOOP_MS || (learnt.kill?.at ?? 0) < pod.createdAt));

function afterKill(
  given: Study,
  pod: PodView,
  { at, startedAt }: OomKill,
  samples: readonly Sample[],
  now: number,
): Study {
  const { rule, count, learnt } = given;
  const last = learnt.kill;
  const limit = Math.ceil(limitIn(pod.shape.actual ?? pod.shape.resources, rule));
  if (last && at <= last.at && limit <= last.limit) return given;
  // More is wanted already, and this pod has yet to get it, or may not.
  if (last && floorAt(given, count) > 1.1 * limit)
    return knowing(given, {
      kill: { ...last, at: Math.max(at, last.at), limit: Math.max(limit, last.limit) },
    });

  const loops = at - startedAt < LOOP_MS;
  const leaks = !loops && isClimbing(given);
  const study = leaks ? knowing(given, { suspicion: { of: 'leak', hour: learnt.hours } }) : given;
  const sample = samples.find(
    (one) =>
      one.pod === pod.name &&
      one.container === rule.container &&
      one.resource === 'memory' &&
      one.at >= startedAt &&
      one.at <= at,
  );
  // A node that is short of memory kills in the same words, and a leak would only be killed later.
  const isDoubtful = sample
    ? inGrains(sample.amount, 'memory') < limit / 2 || (!loops && study.learnt.suspicion?.of === 'leak')
    : !loops;
  const doubts = (last?.doubts ?? 0) + Number(isDoubtful);
  const unanswered: Kill = {
    at: Math.min(at, now),
    hour: learnt.hours,
    limit,
    floor: last?.floor ?? { count, amount: 0 },
    doubts: Math.min(doubts, MOST_DOUBTS),
    explained: false,
  };
  const isOurs = limit > 0 && (rule.limit.kind === 'ratio' || rule.limit.kind === 'formula');
  if (!isOurs || doubts > MOST_DOUBTS) return knowing(study, { kill: unanswered });

  const amount = Math.ceil(limit * (sample ? STEP.afterRunning : STEP.blind));
  const floor = { count, amount };
  const stepped = knowing(study, { kill: { ...unanswered, floor } });
  if (isDoubtful) return stepped;
  const anchored = knowing(stepped, { anchor: { count: settledCount(study, now), amount } });
  return sample ? withPoint(anchored, { count: countOfSample(study, now).count, amount: limit }) : anchored;
}

/** Whether the container has just been killed, and has not been given its step. */
export function isStarving({ rule, learnt: { kill } }: Study, { size, now }: Observed): boolean {
  return kill !== undefined && now.wall - kill.at < RECENT_MS && limitIn(size, rule) < kill.floor.amount;
}

/** `wanted` is the limit that the container is to have. */
export function whyCannotGrow(
  { rule, learnt: { kill } }: Study,
  wanted: number,
  { now }: Observed,
  allowances: readonly Allowance[],
): Condition[] {
  if (!kill || now.wall - kill.at >= RECENT_MS) return [];
  const cap = allowances.find(
    ({ resource, max }) =>
      resource === 'memory' && max.limits && inGrains(max.limits, resource) <= kill.limit,
  );
  const why = () => {
    if (kill.limit === 0) return 'it has no limit, so its node was short of memory';
    if (rule.limit.kind === 'keep' || rule.limit.kind === 'none')
      return `its limit is not the nanny's to raise; raise it, or take "limit: ${rule.limit.kind}" out of the policy`;
    if (cap) return `${cap.source} allows no more`;
    if (wanted > kill.limit) return undefined;
    return kill.floor.amount > kill.limit
      ? 'it has reached its max; raise that'
      : 'more memory has not cured that, so look for a leak, or for a node that is short of memory';
  };
  const at = kill.limit > 0 ? ` at ${spell(kill.limit, rule)}` : '';
  const message = `${rule.container} was OOM-killed${at} and gets no more, because ${why()}`;
  return why() ? [{ type: 'cannot-grow', message }] : [];
}

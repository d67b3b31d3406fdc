// Use of memory that more memory does not satisfy: a container that fills whatever it is given, and a leak.
import type { Climb } from '../history/learnt.ts';
import type { Condition } from '../model/status.ts';
import { HOURS_A_DAY, knowing, type Study, spell } from './study.ts';
import { settledCount } from './trend.ts';

/** Use above this share of the limit may show the limit, and not the need. */
const PRESSING = 0.8;
/** Such use is believed up to this many times the anchor. */
const RUNWAY = 1.25;
const CLIMB = { step: 1.03, fall: 0.9, countsDiffer: 1.2, stepsOfALeak: 8 };
const PATIENCE_HOURS = 2 * HOURS_A_DAY;

/** How much of a sample of memory is taken for a need. */
export function believed(given: Study, { amount, limit }: { amount: number; limit: number }, now: number) {
  const { learnt } = given;
  // With no limit there is still the node to fill.
  const room = limit || amount;
  const anchor = learnt.anchor ?? { count: settledCount(given, now), amount: Math.ceil(limit || 2 * amount) };
  const study = anchor === learnt.anchor ? given : knowing(given, { anchor });
  // No need grows faster than the cluster does.
  const most = RUNWAY * anchor.amount * Math.max(1, learnt.expected.count / Math.max(anchor.count, 1));
  if (amount <= most || amount <= PRESSING * room) return { study, amount };
  const of = learnt.suspicion?.of === 'leak' || isClimbing(study) ? 'leak' : 'filling';
  return { study: knowing(study, { suspicion: { of, hour: learnt.hours } }), amount: most };
}

export const isClimbing = ({ learnt }: Study): boolean => (learnt.climb?.steps ?? 0) >= CLIMB.stepsOfALeak;

/** Closes an hour of samples. */
export function afterHour(study: Study, limit: number): Study {
  const { learnt, lately } = study;
  const { hours } = learnt;
  const climb = climbAfter(study);
  // A day is longer than any rise that comes and goes with the daily load.
  const leaks =
    climb.steps >= CLIMB.stepsOfALeak &&
    climb.lastHour === hours &&
    (hours - climb.firstHour >= HOURS_A_DAY || learnt.suspicion?.of === 'leak');
  const standing =
    learnt.suspicion && hours - learnt.suspicion.hour < PATIENCE_HOURS ? learnt.suspicion : undefined;
  const suspicion = leaks ? ({ of: 'leak', hour: hours } as const) : standing;
  const leavesRoom =
    !suspicion && climb.steps < CLIMB.stepsOfALeak && (!limit || lately.low <= PRESSING * limit);
  // The next sample sets it anew.
  const anchor = hours % HOURS_A_DAY === 0 && leavesRoom ? undefined : learnt.anchor;
  return knowing(study, { climb, suspicion, anchor });
}

function climbAfter({ count, learnt: { climb, hours }, lately }: Study): Climb {
  const low = Math.ceil(lately.low);
  const goesOn =
    climb &&
    low >= CLIMB.fall * climb.top.amount &&
    hours - climb.lastHour < PATIENCE_HOURS &&
    count <= CLIMB.countsDiffer * climb.top.count;
  if (!goesOn) return { top: { count, amount: low }, steps: 0, firstHour: hours, lastHour: hours };
  if (low < CLIMB.step * climb.top.amount) return climb;
  return { ...climb, top: { ...climb.top, amount: low }, steps: climb.steps + 1, lastHour: hours };
}

export function describeSuspicion({ rule, learnt: { suspicion, anchor } }: Study): Condition[] {
  if (!suspicion || !anchor) return [];
  const outcome = `so no use above ${spell(RUNWAY * anchor.amount, rule)} is taken for a need`;
  return [
    suspicion.of === 'leak'
      ? {
          type: 'leak',
          message: `${rule.container} seems to leak memory, since its use keeps climbing while the cluster does not grow, ${outcome}`,
        }
      : {
          type: 'fills-limit',
          message: `${rule.container} fills whatever memory it is given, as a page cache or a heap that follows its limit does, ${outcome}`,
        },
  ];
}

// Learns from a whole past at once, as `scan` does, and not sample by sample as time goes by.
import { shapeOf } from './demand.ts';
import { resume, withSample } from './evidence.ts';
import { withCount } from './forecast.ts';
import { withKill } from './kills.ts';
import { FLAT, heightOver, type Point } from './line.ts';
import { type Knowledge, type Subject, withEvidence } from './model.ts';
import { type LearntSize, sizeOf } from './size.ts';
import { USUAL } from './tuning.ts';

export interface Moment {
  at: number;
  count: number;
  /** Absent where nothing was measured. */
  amount: number | undefined;
  isStart: boolean;
  /** The limit at which the container was OOM-killed, or 0 if it had none. */
  killedAt: number | undefined;
}

/** `moments` are in order of time. `given` says what the container is like, apart from the time and the count. */
export function learnFrom(moments: readonly Moment[], given: Subject): Knowledge {
  const [{ at: now = given.now, count = given.count } = {}] = moments;
  const subject = { ...given, now, count };
  let knowledge = resume(undefined, 'nodes', subject);
  const highs = new Map<number, Point>();
  let highestKill: Moment | undefined;
  for (const moment of moments) {
    const { at, amount, isStart, killedAt } = moment;
    const hasMoved = moment.count !== subject.count || knowledge.recent.counts.length > 1;
    subject.now = at;
    subject.count = moment.count;
    if (hasMoved) knowledge = withCount(knowledge, subject);
    if (killedAt !== undefined && killedAt >= (highestKill?.killedAt ?? 0)) highestKill = moment;
    if (amount === undefined) continue;
    knowledge = withSample(knowledge, subject, { at, amount, limit: 0, isStart });
    const lagged = knowledge.recent.counts.reduce((most, one) => Math.max(most, one.count), 0);
    if (amount > (highs.get(lagged)?.amount ?? 0)) highs.set(lagged, { count: lagged, amount });
  }

  // The nanny forgets a sample after a week, and caps use that follows its limit. Advice on a past must cover all of it.
  const { evidence } = knowledge;
  const height = (point: Point) => heightOver(shapeOf(evidence, given), point);
  const [highest] =
    given.resource === 'memory' ? [...highs.values()].sort((a, b) => height(b) - height(a)) : [];
  const remembered = highest ? [{ ...highest, hour: evidence.hours }] : [];
  knowledge = withEvidence(knowledge, { remembered, sufficient: undefined });
  return highestKill
    ? withPastKill(
        knowledge,
        { ...given, count: highestKill.count },
        highestKill.at,
        highestKill.killedAt ?? 0,
      )
    : knowledge;
}

/** Nothing is known of how a past kill came about, so it is taken to have been for the limit. */
export const withPastKill = (knowledge: Knowledge, subject: Subject, at: number, limit: number): Knowledge =>
  withKill(knowledge, subject, { at, startedAt: at, limit, lastUse: undefined });

/** For a command that looks once: its sample stands for the usual use too. */
export function withLoneSample(given: Knowledge, subject: Subject, amount: number): Knowledge {
  let knowledge = given;
  const sample = { at: subject.now, amount, limit: 0, isStart: false };
  for (let times = 0; times < USUAL.fewestSamples; times++)
    knowledge = withSample(knowledge, subject, sample);
  return knowledge;
}

/** What one sample says of a container whose limit is its request. */
export function sizeAfterOneSample(resource: Subject['resource'], amount: number): LearntSize {
  const limitRule = { kind: 'ratio', ratio: 1 } as const;
  const subject = { resource, now: 0, count: 1, assumedShape: FLAT, limit: 0, formulaLimit: 0, limitRule };
  const knowledge = withLoneSample(resume(undefined, 'nodes', subject), subject, amount);
  return sizeOf(knowledge, subject, { restedMs: 0, lockedForMs: 0 });
}

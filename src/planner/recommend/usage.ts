// What samples of use teach: each day's peaks by count.
import { amountAt, countsVary, covering, fitLine, heightOver, type Point } from '../../sizing/line.ts';
import { inGrains } from '../../sizing/quantity.ts';
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import type { Day } from '../history/learnt.ts';
import type { Observed } from '../model/stages.ts';
import { afterHour, believed } from './runaway.ts';
import { DAYS_KEPT, HOURS_A_DAY, knowing, limitIn, peakLine, peaksOf, type Study } from './study.ts';
import { countOfSample } from './trend.ts';

const STALE_MS = 5 * MINUTE_MS;
const PEAKS_A_DAY = 4;
/** Counts share a peak if they are within about this ratio. */
const COUNT_STEP = 1.15;
const CPU = { samples: 60, fewest: 5, percentile: 0.9, throttledFrom: 0.9, hidden: 1.25 };

export function afterSamples(given: Study, observed: Observed): Study {
  const sample = busiestSample(given, observed);
  if (!sample) return given;
  const { wall } = observed.now;
  const sampled = { ...given, lately: { ...given.lately, sampledAt: sample.at } };
  const { study, amount } =
    given.rule.resource === 'cpu' ? percentileOf(sampled, sample) : believed(sampled, sample, wall);
  if (amount === undefined) return study;

  const { count, isSettled } = countOfSample(study, wall);
  const point = { count, amount: Math.ceil(amount) };
  const lately = { ...study.lately, use: amount, low: Math.min(study.lately.low, sample.amount) };
  const timed = afterTime({ ...study, lately }, point, sample.limit, wall);
  // While the count moves, use that is lower than expected says nothing.
  const teaches = isSettled || point.amount > amountAt(peakLine(timed), count);
  return teaches ? withPoint(timed, point) : timed;
}

/** The fresh sample of the pod that uses the most, with the limit that it was under, or 0 if it had none. */
function busiestSample({ rule, lately }: Study, { usage, pods, live, size, now }: Observed) {
  const byName = new Map(live.map((pod) => [pod.name, pod.shape.actual ?? pod.shape.resources]));
  // A stranger's pods may have the same labels.
  const knowsAll = pods?.complete && pods.pods.length > 0;
  let busiest: { at: number; amount: number; limit: number } | undefined;
  for (const { pod, container, resource, at, amount: quantity } of usage?.samples ?? []) {
    if (container !== rule.container || resource !== rule.resource || (knowsAll && !byName.has(pod)))
      continue;
    if (at === lately.sampledAt || Math.abs(now.wall - at) > STALE_MS) continue;
    const [amount, limit] = [inGrains(quantity, resource), limitIn(byName.get(pod) ?? size, rule)];
    // No container can use far more than its limit, and none runs on no memory.
    if ((limit > 0 && amount > 2 * limit) || (resource === 'memory' && amount === 0)) continue;
    if (!busiest || amount > busiest.amount)
      busiest = { at, amount: Math.min(amount, limit || amount), limit };
  }
  return busiest;
}

/** A burst of CPU only slows a container down, so it is the last hour's high percentile that counts. */
function percentileOf(study: Study, { amount, limit }: { amount: number; limit: number }) {
  const needed = limit > 0 && amount >= CPU.throttledFrom * limit ? CPU.hidden * limit : Math.max(amount, 1);
  const samples = [...study.lately.samples, needed].slice(-CPU.samples);
  const rank = Math.floor(CPU.percentile * (samples.length - 1));
  return {
    study: { ...study, lately: { ...study.lately, samples } },
    amount: samples.length < CPU.fewest ? undefined : samples.toSorted((a, b) => a - b)[rank],
  };
}

/** Moves the clock of the evidence on, by an hour at most, however long there were no samples. */
function afterTime(study: Study, point: Point, limit: number, now: number): Study {
  const { hours, hourAt = now, days } = study.learnt;
  if (now - hourAt < HOUR_MS) return knowing(study, { hourAt: Math.min(hourAt, now) });
  const later = knowing(study, { hours: hours + 1, hourAt: now });
  const closed = study.rule.resource === 'memory' ? afterHour(later, limit) : later;
  const next = { ...closed, lately: { ...closed.lately, low: Number.POSITIVE_INFINITY } };
  if ((hours + 1) % HOURS_A_DAY > 0) return next;
  return knowing(next, { days: [{ low: point, peaks: [] }, ...stillTrue(study, days)] });
}

/** A day whose lowest use is above every peak of the last two was of a release that needed more. */
function stillTrue({ shape }: Study, days: readonly Day[]): readonly Day[] {
  const lastTwo = days.slice(0, 2);
  const peaks = peaksOf(lastTwo);
  const line = covering(shape, peaks);
  return peaks.length > 0 && days.slice(2).some(({ low }) => heightOver(line, low) > 1)
    ? lastTwo
    : days.slice(0, DAYS_KEPT);
}

export function withPoint(study: Study, point: Point): Study {
  const [today = { low: point, peaks: [] }, ...earlier] = study.learnt.days;
  const low = point.amount < today.low.amount ? point : today.low;
  const peaks = withPeak(today.peaks, point);
  if (low === today.low && peaks === today.peaks) return study;
  const days = [{ low, peaks }, ...earlier];
  const all = peaksOf(days);
  const shape = countsVary(all) ? fitLine(all) : study.learnt.shape;
  return { ...knowing(study, { days, shape }), shape: shape ?? study.shape };
}

function withPeak(peaks: readonly Point[], point: Point): readonly Point[] {
  const stepOf = ({ count }: Point) => Math.round(Math.log1p(count) / Math.log(COUNT_STEP));
  const rival = peaks.find((other) => stepOf(other) === stepOf(point));
  if (rival && rival.amount >= point.amount) return peaks;
  const all = [...peaks.filter((other) => other !== rival), point].sort((a, b) => a.count - b.count);
  if (all.length <= PEAKS_A_DAY) return all;
  // The two ends stay, and of the others those that stand highest above their neighbours.
  const prominence = all.map(({ count, amount }, index) => {
    const [left, right] = [all[index - 1], all[index + 1]];
    if (!left || !right) return Number.POSITIVE_INFINITY;
    const along = (count - left.count) / (right.count - left.count);
    return amount / (left.amount + along * (right.amount - left.amount));
  });
  return all.toSpliced(prominence.indexOf(Math.min(...prominence)), 1);
}

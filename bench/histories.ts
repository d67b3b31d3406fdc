// Made-up fortnights of an addon's need for memory, a row a minute. In most, the need follows the nodes by construction.
import { seeded } from './soak-faults.ts';

const [HOUR, DAY] = [60, 1440];
const MINUTES = 14 * DAY;
const START = Date.parse('2030-01-07T00:00:00Z');

/** From 0 to 1, as `minute` passes through a span. */
const progress = (minute, start, length) => Math.max(0, Math.min((minute - start) / length, 1));
const plateau = (minute, start, rise, stay, fall) =>
  progress(minute, start, rise) - progress(minute, start + rise + stay, fall);

function batchJobs(between) {
  const jobs = [0, 1, 2, 3, 4].map((job) => ({
    start: DAY * (2.7 * job + between(0.5, 2.5)),
    extra: between(2, 9),
    rise: between(10, 30),
    stay: HOUR * between(1, 5),
  }));
  return (minute) =>
    jobs
      .map(({ start, extra, rise, stay }) => extra * plateau(minute, start, rise, stay, 20))
      .reduce((a, b) => a + b, 1);
}

/** `cluster` multiplies the usual count of nodes, `release` the addon's whole need, and `coupling` its need for each node. */
export const SHAPES = {
  steady: () => ({}),
  growing(between) {
    const extra = between(3, 8);
    return { cluster: (minute) => 1 + (extra * minute) / MINUTES };
  },
  shrinking(between) {
    const start = DAY * between(3, 6);
    return { cluster: (minute) => 6 - 5 * progress(minute, start, DAY) };
  },
  daily(between) {
    const extras = Array.from({ length: 14 }, (_, day) => (day % 7 < 5 ? between(2, 3.5) : 0.3));
    const working = (minute) => plateau(minute % DAY, 7 * HOUR, HOUR, 10 * HOUR, 2 * HOUR);
    return { cluster: (minute) => 1 + extras[Math.floor(minute / DAY)] * working(minute) };
  },
  bursts: (between) => ({ cluster: batchJobs(between) }),
  unrelated: (between) => ({ cluster: batchJobs(between), coupling: 0.05 }),
  upgraded(between) {
    const start = DAY * between(5, 9);
    return { release: (minute) => (minute >= start ? 1.6 : 1) };
  },
};

/** What an operator might guess, as a multiple of the true line. */
export const GUESSES = { right: 1.3, low: 0.6, high: 3 };

/** The need catches up with new nodes in minutes, and lets go of old ones over an hour. It has noise, and a spike every other day. */
export function makeHistory(shape, seed) {
  const random = seeded(seed);
  const between = (low, high) => low + (high - low) * random();
  const truth = { nodes: between(20, 80), baseMi: between(60, 200), perNodeMi: between(2, 8) };
  const { cluster = () => 1, release = () => 1, coupling = 1 } = shape(between);
  let drift = 0;
  let served = truth.nodes * cluster(0);
  const rows = Array.from({ length: MINUTES }, (_, minute) => {
    drift = 0.995 * drift + between(-0.005, 0.005);
    const nodes = Math.round(truth.nodes * cluster(minute) * (1 + drift));
    served += (nodes - served) / (nodes > served ? 3 : 20);
    const noise = between(0.92, 1) * (random() < 1 / (2 * DAY) ? between(1.05, 1.2) : 1);
    const mebibytes = (truth.baseMi + coupling * truth.perNodeMi * served) * release(minute) * noise;
    return { at: START + minute * 60_000, counts: { nodes }, memory: Math.round(mebibytes * 2 ** 20) };
  });
  const formula = (times) => [
    `--memory=${Math.round(times * truth.baseMi)}Mi`,
    `--extra-memory=${Math.round(times * truth.perNodeMi * 1024)}Ki`,
    '--max-memory=64Gi',
  ];
  return { rows, formula };
}

export const asCsv = (rows) =>
  [
    'time,nodes,memory',
    ...rows.map(({ at, counts, memory }) => `${new Date(at).toISOString()},${counts.nodes},${memory}`),
    '',
  ].join('\n');

// Reads a query over a long span, in as few requests as the server allows.
import type { Flags } from '../../../config/flags/flags.ts';
import { ConfigError } from '../../../config/problems.ts';
import { formatTime } from '../../../util/text.ts';
import { say } from '../../outcome.ts';
import { type Prometheus, PrometheusError } from './client.ts';

/** The times at which a history has its rows. */
export interface Grid {
  from: number;
  stepMs: number;
  rows: number;
}

export function gridOf(from: number, to: number, stepMs: number): Grid {
  const last = to - (to % 60_000);
  const rows = Math.floor((last - (from - (from % 60_000))) / stepMs) + 1;
  return { from: last - (rows - 1) * stepMs, stepMs, rows };
}

export const timeAt = ({ from, stepMs }: Grid, row: number): number => from + row * stepMs;

/** A Prometheus, and how its series are told apart. */
export interface Store {
  prometheus: Prometheus;
  grid: Grid;
  /** The label that names a series' cluster. */
  cluster: string;
  /** `{a="b",c="d"}`, with the labels that the flags ask for. */
  matching(...matchers: string[]): string;
}

export function storeOf(prometheus: Prometheus, grid: Grid, flags: Flags): Store {
  const asked = flags['series-label'].map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return {
    prometheus,
    grid,
    cluster: flags['cluster-label'],
    matching: (...matchers) => `{${[...matchers, ...asked].join()}}`,
  };
}

export type Labels = Record<string, string | undefined>;
/** Is given a series' labels, and returns what takes its values. */
export type Visitor = (labels: Labels) => ((row: number, value: number) => void) | undefined;

interface Answer {
  data?: { result?: { metric?: Labels; values?: [number, string][] }[] };
  warnings?: string[];
}

/** Prometheus gives no more than 11,000 points of a series at a time. An answer is parsed whole, so its size is bounded too. */
const MOST = { rows: 10_000, points: 250_000 };

export async function readRange(
  { prometheus, grid }: Store,
  query: string,
  visit: Visitor,
  expectedSeries = 1,
): Promise<void> {
  let rowsAtOnce = Math.min(MOST.rows, Math.ceil(MOST.points / expectedSeries));
  for (let first = 0; first < grid.rows; ) {
    const rows = Math.min(rowsAtOnce, grid.rows - first);
    const [start, end] = [formatTime(timeAt(grid, first)), formatTime(timeAt(grid, first + rows - 1))];
    const answer = await prometheus
      .queryRange({ query, start, end, step: `${grid.stepMs / 1000}` })
      .catch((error) => {
        if (!(error instanceof PrometheusError && error.asksTooMuch) || rows === 1) throw error;
      });
    if (answer === undefined) rowsAtOnce = Math.ceil(rows / 2);
    else {
      visitAnswer(prometheus, (answer ?? {}) as Answer, grid, visit);
      first += rows;
    }
  }
}

function visitAnswer(
  { name }: Prometheus,
  { data, warnings }: Answer,
  { from, stepMs }: Grid,
  visit: Visitor,
): void {
  if (!Array.isArray(data?.result))
    throw new ConfigError('does not answer as Prometheus does; check its address');
  for (const warning of Array.isArray(warnings) ? warnings : []) say(`warning: ${name}: ${warning}`);
  for (const { metric = {}, values = [] } of data.result) {
    const take = visit(metric);
    for (const [seconds, text] of take ? values : []) {
      const value = Number(text);
      if (value >= 0 && value < Number.POSITIVE_INFINITY)
        take?.(Math.round((1000 * seconds - from) / stepMs), value);
    }
  }
}

/** For a value in each row. A row that has none holds NaN. */
export const emptyColumn = ({ rows }: Grid): Float64Array => new Float64Array(rows).fill(Number.NaN);

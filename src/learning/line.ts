// Use as a straight line over a count.
import { COUNT } from './tuning.ts';

export interface Point {
  count: number;
  amount: number;
}

export interface Line {
  base: number;
  perUnit: number;
}

export const FLAT: Line = { base: 1, perUnit: 0 };

export const amountAt = ({ base, perUnit }: Line, count: number): number => base + perUnit * count;

export function countsVary(points: readonly Point[]): boolean {
  const [lowest, highest] = countRange(points);
  return highest > 0 && highest >= COUNT.spreadForSlope * lowest;
}

export const countRange = (points: readonly Point[]): [number, number] => [
  points.reduce((lowest, { count }) => Math.min(lowest, count), Number.POSITIVE_INFINITY),
  points.reduce((highest, { count }) => Math.max(highest, count), 0),
];

/** Least squares of the relative errors, since noise grows with use. Neither part of the line is negative. */
export function fitLine(points: readonly Point[]): Line {
  let [weights, counts, amounts, squares, products] = [0, 0, 0, 0, 0];
  for (const { count, amount } of points) {
    const weight = 1 / amount ** 2;
    weights += weight;
    counts += weight * count;
    amounts += weight * amount;
    squares += weight * count ** 2;
    products += weight * count * amount;
  }
  const perUnit =
    Math.max(0, (weights * products - counts * amounts) / (weights * squares - counts ** 2)) || 0;
  const base = (amounts - perUnit * counts) / weights;
  return base >= 0 ? { base, perUnit } : { base: 0, perUnit: products / squares };
}

/** How many times a line's amount a point is. */
export const heightOver = (line: Line, { count, amount }: Point): number =>
  amount / amountAt(line, Math.max(count, 1));

export const scaled = ({ base, perUnit }: Line, times: number): Line => ({
  base: base * times,
  perUnit: perUnit * times,
});

/** The lowest line of this shape that no point is above. */
export const covering = (shape: Line, points: readonly Point[]): Line =>
  scaled(
    shape,
    points.reduce((most, point) => Math.max(most, heightOver(shape, point)), 0),
  );

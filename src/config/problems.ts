import { clip, quote } from '../util/text.ts';

const MAX_LINES = 20;
const MAX_LINE_LENGTH = 700;

/** Bad input, with everything that is wrong with it. Each problem names its place, its cause and the remedy. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly problems: readonly string[];

  constructor(found: string | readonly string[]) {
    const problems = abridge(typeof found === 'string' ? [found] : found, 'problems');
    super(problems.join('; '));
    this.problems = problems;
  }

  /** The same problems, each after the name of the file or flag that has it. */
  within(origin: string): ConfigError {
    return new (this.constructor as typeof ConfigError)(
      this.problems.map((problem) => `${clip(origin, 200)}: ${problem}`),
    );
  }
}

/** However much is wrong with an input, what is said about it stays short. */
export function abridge(lines: readonly string[], plural: string): string[] {
  const shown = lines.length > MAX_LINES ? lines.slice(0, MAX_LINES - 1) : lines;
  const rest = lines.length > MAX_LINES ? [`and ${lines.length - shown.length} more ${plural}`] : [];
  return [...shown.map((line) => clip(line, MAX_LINE_LENGTH)), ...rest];
}

/** Takes note of input that is odd but usable. */
export type Warn = (warning: string) => void;

/** The candidate that `typed` is a slip of, if there is one. */
export function nearest(typed: string, candidates: readonly string[]): string | undefined {
  const plain = (text: string) => text.slice(0, 64).toLowerCase().replace(/[-_]/g, '');
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const [a, b] = [plain(typed), plain(candidate)];
    const distance = Math.abs(a.length - b.length) < bestDistance ? editDistance(a, b) : bestDistance;
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** `did you mean "linear"?`, or else the list to choose from. */
export function suggest(typed: string, candidates: readonly string[]): string {
  const near = nearest(typed, candidates);
  return near ? `did you mean ${quote(near)}?` : `use one of ${candidates.join(', ')}`;
}

/** Insertions, deletions, substitutions and swaps of neighbours each count one. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (i: number, j: number) => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swapped =
        a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Number.POSITIVE_INFINITY;
      row.push(
        Math.min(
          at(i - 1, j) + 1,
          at(i, j - 1) + 1,
          at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]),
          swapped,
        ),
      );
    }
  }
  return at(a.length, b.length);
}

/** What a check finds wrong, if anything, after the name of what was checked. */
export function problemsOf(origin: string, check: () => unknown): readonly string[] {
  try {
    check();
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.within(origin).problems;
  }
}

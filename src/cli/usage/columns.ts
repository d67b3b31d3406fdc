// Which column of a history holds what.
import type { Flags } from '../../config/flags/flags.ts';
import { ConfigError } from '../../config/problems.ts';
import { quote } from '../../util/text.ts';

/** In the order in which they claim a heading. Grafana heads a column with its query, which may have several of these words. */
const WORDS = {
  time: /^(date|time|ts$|_time|@timestamp)|timestamp$/,
  peak: /^peak([ _]?[([]?([kmgt]i?b?|bytes)[)\]]?)?$/,
  start: /^start([ _]?[([]?([kmgt]i?b?|bytes)[)\]]?)?$/,
  memory: /mem|rss|working.?set|bytes/,
  cores: /\bcores\b(?!\))|capacity|allocatable/,
  cpu: /cpu/,
  nodes: /node/,
  containers: /container/,
  pods: /pod/,
};
export type ColumnName = keyof typeof WORDS;
const NAMES = Object.keys(WORDS) as ColumnName[];

export type ColumnChoices = Pick<Flags, `${ColumnName}-column`>;

const plain = (heading: string) => heading.trim().toLowerCase();

function meaningOf(heading: string): ColumnName | undefined {
  const text = plain(heading).replace(/\{.*\}|\b(by|without) ?\([^)]*\)/g, '');
  return /^cpu\b.*cores/.test(text) ? 'cpu' : NAMES.find((name) => WORDS[name].test(text));
}

/** A title above the header may have these words too, but all in one cell. */
export const isHeader = (cells: readonly string[], choices: ColumnChoices): boolean =>
  cells.filter((cell) => cell.trim()).length > 2 &&
  cells.some((cell) => meaningOf(cell) === 'time' || choices['time-column'] !== undefined);

/** The index of each column that there is. */
export function findColumns(headings: readonly string[], choices: ColumnChoices): Map<ColumnName, number> {
  const indices = [...headings.keys()].filter((index) => headings[index]?.trim());
  const list = (some: number[]) =>
    some
      .slice(0, 12)
      .map((index) => `${quote(headings[index]?.trim() ?? '')} (${index + 1})`)
      .join(', ');
  const named = (name: string) => indices.filter((index) => plain(headings[index] ?? '') === plain(name));
  const chosen = new Map(
    NAMES.flatMap((name) => {
      const choice = choices[`${name}-column`];
      if (!choice) return [];
      return [
        [
          name,
          /^\d+$/.test(choice) ? indices.filter((index) => index + 1 === Number(choice)) : named(choice),
        ] as const,
      ];
    }),
  );
  const taken = [...chosen.values()].flat();
  const columns = new Map<ColumnName, number>();
  const problems: string[] = [];
  for (const name of NAMES) {
    const exact = named(name).filter((index) => !taken.includes(index));
    const alike = indices.filter(
      (index) => !taken.includes(index) && meaningOf(headings[index] ?? '') === name,
    );
    const candidates = chosen.get(name) ?? (exact.length > 0 ? exact : alike);
    const [first, second] = candidates;
    const flag = `--${name}-column`;
    if (second !== undefined)
      problems.push(
        `the columns ${list(candidates)} could each be ${name}; choose one by its heading or number with ${flag}`,
      );
    else if (first !== undefined) columns.set(name, first);
    else if (chosen.has(name) || name === 'time' || name === 'memory' || name === 'nodes')
      problems.push(
        `has no column for ${name} among ${list(indices)}; choose one by its heading or number with ${flag}`,
      );
  }
  if (problems.length > 0) throw new ConfigError(problems);
  return columns;
}

import Papa from 'papaparse';
import { ConfigError } from '../../config/problems.ts';
import { type Measure, parseAmount, parseTime, SUFFIXES } from './cells.ts';
import { type ColumnChoices, type ColumnName, findColumns, isHeader } from './columns.ts';
import { historyOf, MAX_ROWS, type Reading, type UsageHistory } from './rows.ts';

const DELIMITERS = ['\t', ';', ','];
/** The header must be among the first rows, in the first characters. */
const HEAD = { rows: 50, characters: 2 ** 16 };
/** No container runs in fewer bytes, so a smaller number is of some other unit. */
const LEAST_BYTES = 2 ** 17;

const MEASURES: Partial<Record<ColumnName, Measure>> = {
  memory: 'memory',
  peak: 'memory',
  start: 'memory',
  cpu: 'cpu',
};

export function parseCsv(origin: string, given: string, choices: ColumnChoices): UsageHistory {
  const text = given.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const { delimiter, headings, index: headerIndex } = findHeader(text, choices);
  const columns = findColumns(headings, choices);
  const readers = [...columns].map(([name, column]) => {
    const measure: Measure = MEASURES[name] ?? 'count';
    // As in "memory (MiB)" or "memory_mb".
    const [, unit = ''] = /[\s_([]([a-z%]+)[)\]]?$/.exec(headings[column]?.trim().toLowerCase() ?? '') ?? [];
    return { name, column, measure, bare: SUFFIXES[measure].get(unit) ?? 1 };
  });

  const readings: Reading[] = [];
  let index = -1;
  const read = (cells: string[]) => {
    const reading: Reading = { at: 0 };
    for (const { name, column, measure, bare } of readers) {
      const cell = cells[column]?.trim() ?? '';
      // Files that were joined end to end repeat their header.
      if (name === 'time' && (cell === '' || cell === headings[column]?.trim())) return;
      if (name === 'time') reading.at = parseTime(cell);
      else reading[name] = parseAmount(cell, measure, bare, delimiter === ';');
    }
    if (cells.slice(headings.length).some((cell) => cell.trim()))
      throw new ConfigError('has more cells than the header; put quotes around a number that has a comma');
    if (readings.push(reading) > MAX_ROWS)
      throw new ConfigError(
        `is past the limit of ${MAX_ROWS} rows; give a shorter history, or a coarser one`,
      );
  };
  try {
    Papa.parse<string[]>(text, {
      delimiter,
      newline: '\n',
      step({ data, errors: [error] }) {
        if (++index <= headerIndex || data[0]?.startsWith('#')) return;
        if (error) throw new ConfigError('has a quote that is not closed; close it');
        read(data);
      },
    });
  } catch (error) {
    throw error instanceof ConfigError ? error.within(`row ${index + 1}`) : error;
  }
  const history = historyOf(origin, readings);
  if (history.rows.every(({ memory = 0 }) => memory < LEAST_BYTES))
    throw new ConfigError(
      'has too little memory for it to be in bytes; give the unit in each cell, or in the heading as in "memory (MiB)"',
    );
  return history;
}

function findHeader(text: string, choices: ColumnChoices) {
  const found = DELIMITERS.map((delimiter) => {
    const { data } = Papa.parse<string[]>(text.slice(0, HEAD.characters), {
      delimiter,
      newline: '\n',
      preview: HEAD.rows,
    });
    // A header is the last row before the first that has a number in it.
    const firstData = data.findIndex((cells) => cells.filter((cell) => /^\s*[\d+]/.test(cell)).length > 1);
    const index = data
      .slice(0, firstData < 0 ? undefined : firstData)
      .findLastIndex((cells) => isHeader(cells, choices));
    return { delimiter, index, headings: data[index] ?? [] };
  }).find(({ index }) => index >= 0);
  if (found) return found;
  throw new ConfigError(
    'has no header with a time and two more columns; begin it with the line time,nodes,memory. In Grafana, export "Series joined by time"',
  );
}

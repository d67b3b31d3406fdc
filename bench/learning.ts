// Replays made-up histories through the planner: every shape and guess, for each seed. docs/learning.md has the result.
import { parseArgs } from 'node:util';
import { replay } from '../src/cli/replay/replay.ts';
import { formatTable } from '../src/util/text.ts';
import { targetFor } from '../test/support/fixtures.ts';
import { GUESSES, makeHistory, SHAPES } from './histories.ts';

const { values: options } = parseArgs({ options: { seeds: { type: 'string', default: '1,2,3,4,5' } } });
const SIZERS = {
  'The guessed formula, with a threshold of 10%': '--threshold=10',
  '`learn: both`': '--learn-memory=both',
};

function summary(name, results) {
  const mean = (key) => results.reduce((sum, result) => sum + result[key], 0) / results.length;
  const worst = Math.max(...results.map(({ minutesDown }) => minutesDown));
  return [
    name,
    mean('minutesDown').toFixed(1),
    `${worst}`,
    `${(100 * mean('slack')).toFixed(1)}%`,
    mean('resizes').toFixed(0),
  ];
}

const table = [['', 'Minutes down', 'At worst', 'Slack', 'Resizes']];
for (const [sizer, flag] of Object.entries(SIZERS)) {
  const results = [];
  for (const [name, shape] of Object.entries(SHAPES)) {
    for (const seed of options.seeds.split(',')) {
      const { rows, formula } = makeHistory(shape, Number(seed));
      for (const guess of Object.values(GUESSES)) {
        const target = await targetFor(formula(guess), flag);
        results.push({ name, ...(await replay(target, rows)) });
      }
    }
  }
  const byShape = [...Map.groupBy(results, ({ name }) => `  ${name}`)];
  table.push(summary(sizer, results), ...byShape.map(([name, some]) => summary(name, some)));
}
console.log(formatTable(table).join('\n'));

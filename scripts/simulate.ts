// Runs the real planner against a model cluster on a virtual clock. docs/architecture.md says what it checks.
import { parseArgs } from 'node:util';
import { simulate } from '../test/simulation/run.ts';

const { values: options } = parseArgs({
  options: { polls: { type: 'string', default: '1000000' }, seed: { type: 'string', default: '1' } },
});

const total = { runs: 0, polls: 0, writes: 0 };
do {
  const seed = Number(options.seed) + total.runs++;
  const { polls, writes } = await simulate(seed).catch((error) => {
    console.error(`${error.message}\n\nTo repeat it: npm run simulate -- --seed=${seed} --polls=1`);
    if (error.cause.code !== 'ERR_ASSERTION') console.error(error.cause);
    process.exit(1);
  });
  total.polls += polls;
  total.writes += writes;
} while (total.polls < Number(options.polls));
const seconds = Math.round(performance.now() / 1000);
console.log(`${total.polls} polls and ${total.writes} writes in ${total.runs} runs passed, in ${seconds} s.`);

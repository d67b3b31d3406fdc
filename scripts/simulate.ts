// Runs the real planner against a model cluster on a virtual clock. CONTRIBUTING.md says what it checks.
import { parseArgs } from 'node:util';
import { simulate, summarize } from '../test/simulation/run.ts';

const { values: options } = parseArgs({
  options: { polls: { type: 'string', default: '1000000' }, seed: { type: 'string', default: '1' } },
});

const runs = [];
let polls = 0;
do {
  const seed = Number(options.seed) + runs.length;
  const run = await simulate(seed).catch((error) => {
    console.error(`${error.message}\n\nTo repeat it: npm run simulate -- --seed=${seed} --polls=1`);
    if (error.cause.code !== 'ERR_ASSERTION') console.error(error.cause);
    process.exit(1);
  });
  runs.push(run);
  polls += run.polls;
} while (polls < Number(options.polls));

console.log(`${summarize(runs)}\n${polls} polls passed, in ${Math.round(performance.now() / 1000)} s.`);

import { expect, test } from 'vitest';
import { simulate } from '../simulation/run.ts';
import { range } from '../support/wait.ts';

// A run throws, with its seed and a trace, when an invariant breaks.
test.each(range(0, 6))('the planner holds its invariants in slice %i of the simulation', async (slice) => {
  let writes = 0;
  for (const seed of range(1 + 20 * slice, 21 + 20 * slice)) writes += (await simulate(seed)).writes;
  expect(writes).toBeGreaterThan(100);
});

test.each([
  [865, 'a restart forgets how a webhook rounded the size of one of two unready pods'],
  [1166, 'a delay holds back a value that only looks wrong, since a webhook rounded it for another replica'],
  [1280, 'unready pods already have the next size, as a webhook rounds it'],
  [1539, 'a nanny is killed by a write that a webhook rounds, and the size fails'],
  [1583, 'a quota has no room for new pods at the size that old ones were given in place'],
  [1630, 'the answer to a write that a webhook rounds is lost'],
  [1916, 'a webhook turns a write that follows another replica into no change'],
  [3540, 'a former policy remembers how a webhook rounded a value that has since been written again'],
  [4512, 'the same makes a value at its LimitRange look lower than it is'],
  [4916, 'a pod is put back for its memory, and its CPU turns out to be too little as well'],
  [5782, 'a pod is ready at its old size while a resize in place is pending'],
  [3257, 'a reload follows a write that a webhook rounded'],
  [5507, 'a webhook rounds a ceiling up to a size that the node cannot give'],
  [7260, 'one of two unready pods has the next size already, as a webhook rounds it'],
  [7521, 'two replicas take turns to follow the cluster'],
  [8799, 'the annotation is lost, and only one of two replicas knows of a bound'],
  [10582, 'the pods of a template that is too small are given more in place'],
  [14194, 'a StatefulSet whose pods cannot be read is stuck at an earlier size'],
  [8986, 'one failure leaves a floor, and another a ceiling below it'],
])('the planner holds its invariants with seed %i, in which %s', async (seed) =>
  expect((await simulate(seed)).writes).toBeGreaterThan(0),
);

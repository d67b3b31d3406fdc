import { expect, test } from 'vitest';
import { NO_HISTORY } from '../../../src/planner/history/history.ts';
import { formatAnnotation } from '../../../src/reconcile/annotation/annotation.ts';
import { parseStored } from '../../../src/reconcile/store/store.ts';

const NOW = 1_000_000;
const KEY = 'main memory';

function historyAfter(hours) {
  const evidence = { unit: 'nodes', hours, days: [], remembered: [], expected: { count: 5, at: NOW } };
  const history = { ...NO_HISTORY, learnt: new Map([[KEY, evidence]]) };
  return { history, text: formatAnnotation(history) };
}

test('what a nanny has just written is read back without a second copy of the evidence', () => {
  const written = historyAfter(3);
  expect(parseStored(written.text, NOW, written).history.learnt).toBe(written.history.learnt);
});

test('what another has written since replaces the evidence in memory', () => {
  const { history } = parseStored(historyAfter(1).text, NOW, historyAfter(3));
  expect(history.learnt.get(KEY).hours).toBe(1);
});

test('a history that was removed since takes the evidence with it', () => {
  expect(parseStored(undefined, NOW, historyAfter(3)).history.learnt.size).toBe(0);
});

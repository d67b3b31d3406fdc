import { expect, test } from 'vitest';
import { choosePods, PODS_AT_ONCE } from '../../../../src/planner/strategy/pacing.ts';
import { range } from '../../../support/wait.ts';

const updated = (progress) => ({ progress, isUpdated: true });
const outdated = (progress, restarts = false) => ({ progress, isUpdated: false, next: { restarts } });
const old = (count, restarts = false) => range(0, count).map(() => outdated('proven', restarts));
const chosen = (pods) => choosePods(pods).map((one) => pods.indexOf(one));

test.each([
  ['one pod tries a new size', old(3), [0]],
  ['the others wait for it', [updated('waiting'), ...old(3)], []],
  ['and do not follow it into failure', [updated('failed'), ...old(3)], []],
  ['a pod that was unready anyway neither proves nor blocks', [updated('unready'), ...old(3)], [1]],
  ['a ready pod makes the better canary', [outdated('unready'), ...old(1)], [1]],
  ['they follow in a bounded batch', [updated('proven'), ...old(50)], range(1, 1 + PODS_AT_ONCE)],
  [
    'which counts those under way',
    [updated('proven'), updated('waiting'), ...old(50)],
    range(2, 1 + PODS_AT_ONCE),
  ],
  ['one odd pod does not stop a proven size', [updated('proven'), updated('failed'), ...old(2)], [2, 3]],
  ['the pod that failed tries the next size', [...old(2), outdated('failed')], [2]],
  ['of two that failed, one tries the next size', [updated('failed'), outdated('failed')], []],
  [
    'a pod in the middle of an earlier resize goes before a proven one',
    [...old(1), outdated('waiting')],
    [1],
  ],
  ['restarts go one at a time', [updated('proven'), ...old(3, true)], [1]],
  ['and wait for the one before', [updated('proven'), updated('waiting'), ...old(3, true)], []],
])('%s', (_, pods, expected) => expect(chosen(pods)).toEqual(expected));

test('a rollback waits for no canary', () => {
  expect(choosePods(old(50), { isRollback: true })).toHaveLength(PODS_AT_ONCE);
});

import { expect, test } from 'vitest';
import { choosePods, PODS_AT_ONCE } from '../../src/planner/pacing.ts';
import { range } from '../support/wait.ts';

const pod = (size, progress, next = undefined, restarts = false) => ({
  pod: {},
  fingerprint: size,
  progress,
  next: next && { fingerprint: next, restarts, changes: [] },
});
const old = (count, restarts = false) => range(0, count).map(() => pod('a', 'proven', 'b', restarts));
const resizedAt = (at, paced) => ({ ...paced, pod: { writer: { at } } });
const chosen = (pods) => choosePods(pods).map((one) => pods.indexOf(one));

test.each([
  ['one pod tries a new size', old(3), [0]],
  ['the others wait for it', [pod('b', 'waiting'), ...old(3)], []],
  ['and do not follow it into failure', [pod('b', 'failed'), ...old(3)], []],
  ['nor follow one that has turned unready', [pod('b', 'suspect'), ...old(3)], []],
  ['a pod that was unready anyway neither proves nor blocks', [pod('b', 'unready'), ...old(3)], [1]],
  ['a ready pod makes the better canary', [pod('a', 'unready', 'b'), ...old(1)], [1]],
  ['they follow in a bounded batch', [pod('b', 'proven'), ...old(50)], range(1, 1 + PODS_AT_ONCE)],
  [
    'which counts those under way',
    [pod('b', 'proven'), pod('b', 'waiting'), ...old(50)],
    range(2, 1 + PODS_AT_ONCE),
  ],
  ['one odd pod does not stop a proven size', [pod('b', 'proven'), pod('b', 'failed'), ...old(2)], [2, 3]],
  ['the pod that failed tries the next size', [...old(2), pod('c', 'failed', 'b')], [2]],
  ['of two that failed, one tries the next size', [pod('b', 'failed'), pod('c', 'failed', 'b')], []],
  [
    'of two that are suspect, the last to be resized goes on',
    [resizedAt(1, pod('a', 'suspect', 'c')), resizedAt(2, pod('b', 'suspect', 'c'))],
    [1],
  ],
  ['restarts go one at a time', [pod('b', 'proven'), ...old(3, true)], [1]],
  ['and wait for the one before', [pod('b', 'proven'), pod('b', 'waiting'), ...old(3, true)], []],
])('%s', (_, pods, expected) => expect(chosen(pods)).toEqual(expected));

import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { RUNTIME_FLAGS, shebang } from '../../scripts/runtime.js';

test.each(['node', '/nodejs/bin/node'])(
  'the #! line for %s fits the 127 bytes that Linux read before 5.1',
  (node) => expect(shebang('/usr/bin/env', node).length).toBeLessThanOrEqual(128),
);

test('Node takes every flag', () =>
  expect(
    execFileSync(process.execPath, [...RUNTIME_FLAGS, '--print', 'typeof gc'], { encoding: 'utf8' }),
  ).toBe('function\n'));

test('a #! line that no kernel would read whole fails the build', () =>
  expect(() => shebang('/usr/bin/env', `/${'long/'.repeat(40)}node`)).toThrow('too long'));

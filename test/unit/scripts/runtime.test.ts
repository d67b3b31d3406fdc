import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { RUNTIME_FLAGS, shebang } from '../../../scripts/runtime.js';

test.each(['node', '/nodejs/bin/node'])(
  'a kernel that reads 127 bytes of the #! line for %s gets whole flags',
  (node) => {
    const [, flags] = shebang('/usr/bin/env', node).slice(0, 127).trim().split(` ${node} `);
    const kept = flags.split(' ');
    expect(kept).toEqual(RUNTIME_FLAGS.slice(0, kept.length));
    expect(execFileSync(process.execPath, [...kept, '--print', 'typeof gc'], { encoding: 'utf8' })).toBe(
      'function\n',
    );
  },
);

test("the image's Node gets every flag, and a path of 58 characters still fits", () => {
  expect(shebang('/usr/bin/env', '/nodejs/bin/node').trim().split(/ +/).slice(4)).toEqual(RUNTIME_FLAGS);
  expect(shebang('/usr/bin/env', '/node'.padStart(58, '/a')).length).toBeLessThanOrEqual(256);
});

test('a #! line that no kernel would read whole fails the build', () =>
  expect(() => shebang('/usr/bin/env', `/${'long/'.repeat(30)}node`)).toThrow('too long'));

import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDir } from '../support/scratch.ts';

const LAYERS = [
  'cli',
  'loop',
  'reconcile',
  'census',
  'report',
  'config',
  'kube',
  'transport',
  'planner',
  'learning',
  'sizing',
  'util',
];

test('lint refuses every import that points up the layers, and no other', () => {
  const cwd = scratchDir({
    'biome.json': JSON.stringify({
      ...JSON.parse(readFileSync('biome.json', 'utf8')),
      $schema: undefined,
      vcs: undefined,
    }),
  });
  const pairs = LAYERS.flatMap((from) => LAYERS.map((to) => ({ from, to, path: `src/${from}/to-${to}.ts` })));
  for (const { from, to, path } of pairs) {
    mkdirSync(join(cwd, 'src', from), { recursive: true });
    writeFileSync(join(cwd, path), `export { thing } from '../${to}/thing.ts';\n`);
  }
  const { stdout } = spawnSync('biome', ['lint', '--reporter=github', '--max-diagnostics=none'], {
    cwd,
    encoding: 'utf8',
  });
  const refused = stdout.split('\n').filter((line) => line.includes('noRestrictedImports'));
  expect(pairs.filter(({ path }) => refused.some((line) => line.includes(path)))).toEqual(
    pairs.filter(({ from, to }) => LAYERS.indexOf(to) < LAYERS.indexOf(from)),
  );
});

test('lint refuses a cycle of imports, even one of types', () => {
  const cwd = scratchDir({
    'biome.json': JSON.stringify({
      ...JSON.parse(readFileSync('biome.json', 'utf8')),
      $schema: undefined,
      vcs: undefined,
    }),
    'src/cli/a.ts': "import type { B } from './b.ts';\nexport type A = B[];\n",
    'src/cli/b.ts': "import type { A } from './a.ts';\nexport type B = { a: A };\n",
  });
  expect(spawnSync('biome', ['lint', '--reporter=github'], { cwd, encoding: 'utf8' }).stdout).toContain(
    'noImportCycles',
  );
});

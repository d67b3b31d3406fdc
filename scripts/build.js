// Bundles src/ into dist/. Plain JavaScript, so that it runs on whatever Node `npm ci` ran on.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { shebang } from './runtime.js';

/**
 * An ES import of a built-in module runs all its lazy getters: `node:http` then loads Node's own copy
 * of undici, and `node:tls` every root certificate. An object that inherits from the module leaves them lazy.
 */
const lazyBuiltins = {
  name: 'lazy-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      kind === 'import-statement' && isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `const builtin = require('${path}');
        module.exports = typeof builtin === 'function' ? builtin : Object.create(builtin);`,
    }));
  },
};

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { pod_nanny: 'src/main.ts' },
  outdir: 'dist',
  chunkNames: 'lib/[name]-[hash]',
  bundle: true,
  splitting: true,
  // V8 keeps the source in memory, so its size counts. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'none',
  platform: 'node',
  format: 'esm',
  target: 'node24',
  // All but Node's own modules is bundled.
  banner: { js: 'const require=process.getBuiltinModule;' },
  plugins: [lazyBuiltins],
  metafile: true,
  logLevel: 'warning',
});

const entry = readFileSync('dist/pod_nanny.js', 'utf8');
rmSync('dist/pod_nanny.js');
writeFileSync('dist/pod_nanny.js', shebang('/usr/bin/env', 'node') + entry, { mode: 0o755 });
// So that the folder runs wherever it is copied.
writeFileSync('dist/package.json', '{ "type": "module" }\n');

const bundled = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...bundled].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((candidate) => /^licen[cs]e/i.test(candidate));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join(`\n${'-'.repeat(80)}\n`));

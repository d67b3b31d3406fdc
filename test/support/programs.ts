import { execFileSync } from 'node:child_process';
import { cpSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';

/** Copies a program to `path` under `root`, with the libraries that it loads. */
export function copyProgram(source, root, path) {
  cpSync(realpathSync(source), join(root, path));
  const loaded = execFileSync('ldd', [realpathSync(source)], { encoding: 'utf8' });
  for (const [, library] of loaded.matchAll(/(\/\S+) \(0x/g)) {
    const isLoader = basename(library).startsWith('ld-');
    cpSync(realpathSync(library), join(root, isLoader ? library : `/usr/lib/${basename(library)}`));
  }
}

/** What the Dockerfile adds, on a base that has only the libraries of this machine's Node and env. */
export function furnishImage(root) {
  copyProgram(process.execPath, root, '/nodejs/bin/node');
  copyProgram('/usr/bin/env', root, '/usr/bin/env');
  execFileSync(process.execPath, ['scripts/image-root.js', root, '/nodejs/bin/node']);
}

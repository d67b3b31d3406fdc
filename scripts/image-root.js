// Usage: node scripts/image-root.js FOLDER NODE_PATH. Lays out all that the image adds to its base, but for Node and env.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shebang } from './runtime.js';

const [root, nodePath] = process.argv.slice(2);
const HOME = 'opt/pod-nanny';

cpSync('dist', join(root, HOME), { recursive: true });
cpSync('LICENSE', join(root, HOME, 'LICENSE'));

// A pod may set PATH, so Node is named by its path.
const entry = readFileSync('dist/pod_nanny.js', 'utf8').replace(/^#!.*\n/, shebang('/usr/bin/env', nodePath));
writeFileSync(join(root, HOME, 'pod_nanny.js'), entry);
for (const name of ['pod_nanny', 'cpvpa', 'cluster-proportional-autoscaler'])
  symlinkSync(`${HOME}/pod_nanny.js`, join(root, name));

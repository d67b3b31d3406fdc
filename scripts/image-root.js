// Usage: node scripts/image-root.js FOLDER NODE_PATH. Lays out all that the image adds to its base.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RUNTIME_ENV, RUNTIME_FLAGS } from './runtime.js';

const [root, nodePath] = process.argv.slice(2);
const HOME = '/opt/pod-nanny';

cpSync('dist', join(root, HOME), { recursive: true });
cpSync('LICENSE', join(root, HOME, 'LICENSE'));

// A #! line passes one argument, and the base has no shell and no `env` to split it. So Node starts
// plain and replaces itself, keeping its process id, with a Node that has the flags.
const launcher = `#!${nodePath}
const args = ${JSON.stringify([nodePath, ...RUNTIME_FLAGS, `${HOME}/pod_nanny.js`])};
process.execve(args[0], [...args, ...process.argv.slice(2)], { ...${JSON.stringify(RUNTIME_ENV)}, ...process.env });
`;
for (const name of ['pod_nanny', 'cpvpa', 'cluster-proportional-autoscaler'])
  writeFileSync(join(root, name), launcher, { mode: 0o755 });

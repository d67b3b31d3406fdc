// npm runs this in its temporary clone when it installs the package from git.
// Under `--global` it prepares that clone globally too, and this makes up for what follows from that.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

// It installs none of what the build needs.
if (!existsSync('node_modules/esbuild'))
  execSync('npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' });
await import('./build.js');

// It leaves a link to the clone where the package is to go, and would unpack through that link and then delete the clone.
const clone = realpathSync('.');
const isPacking = basename(clone).startsWith('git-clone') && !process.env._PACOTE_NO_PREPARE_;
if (isPacking && process.env.npm_config_global === 'true') {
  const installed = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'pod-nanny');
  if (existsSync(installed) && realpathSync(installed) === clone) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}

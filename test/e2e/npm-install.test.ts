import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { runNanny } from '../support/nanny.ts';
import { SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchDir, startProcess } from '../support/scratch.ts';
import { runTool } from '../support/tools.ts';

const cluster = useCluster();

async function npm(cwd, ...args) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local_prefix)|^NODE_ENV$/.test(name),
    ),
  );
  const run = startProcess('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd, env });
  expect(await run.exited, run.stderr).toBe(0);
  return run.stdout;
}

/** A repository of the working tree as it is now. Packing builds, and must not do so under the other tests. */
function copyRepository() {
  const cwd = scratchDir();
  const files = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard'], {
    encoding: 'utf8',
  })
    .trim()
    .split('\n');
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(cwd, file));
  const git = (...args) =>
    execFileSync(
      'git',
      [
        '-c',
        'user.name=test',
        '-c',
        'user.email=test@example.invalid',
        '-c',
        'commit.gpgsign=false',
        ...args,
      ],
      { cwd, stdio: 'pipe' },
    );
  git('init');
  git('add', '.');
  git('commit', '--message=Snapshot');
  return cwd;
}

test('it installs globally from a git URL', async () => {
  const prefix = scratchDir();
  await npm(prefix, 'install', '--global', `--prefix=${prefix}`, `git+file://${copyRepository()}`);
  expect(await runTool(join(prefix, 'bin/kubectl-nanny'), ['scan', '--help'])).toContain('--all-namespaces');
}, 600_000);

const SOURCES = {
  'a tarball': async (repository) => {
    symlinkSync(resolve('node_modules'), join(repository, 'node_modules'));
    return join(repository, JSON.parse(await npm(repository, 'pack', '--json'))[0].filename);
  },
  'a git URL': (repository) => `git+file://${repository}`,
};

test.each(Object.keys(SOURCES))(
  'installed from %s, it holds just what runs, and resizes a Deployment',
  async (source) => {
    const home = scratchDir({ 'package.json': '{}' });
    await npm(home, 'install', await SOURCES[source](copyRepository()));
    const modules = join(home, 'node_modules');
    expect(readdirSync(modules).filter((name) => !name.startsWith('.'))).toEqual(['pod-nanny']);
    expect(readdirSync(join(modules, 'pod-nanny'))).toEqual([
      'LICENSE',
      'README.md',
      'dist',
      'package.json',
      'policy.schema.json',
    ]);

    const { addon, account, namespace } = await setScene(cluster);
    const once = [
      '--once',
      `--kubeconfig=${cluster.kubeconfig({ token: account.token }, {}, namespace.name)}`,
    ];
    await runNanny([...SIZED_ADDON, ...once], { command: [join(modules, '.bin/pod_nanny')] });
    expect(await addon.cpu()).toBe('130m');
    await runNanny(
      ['--target=deployment/addon', '--default-config={"main":{"requests":{"cpu":{"base":"7m"}}}}', ...once],
      { command: [join(modules, '.bin/cpvpa')] },
    );
    expect(await addon.cpu()).toBe('7m');

    const kubectl = (...args) =>
      runTool('kubectl', ['nanny', ...args], { PATH: `${join(modules, '.bin')}:${process.env.PATH}` });
    expect(await kubectl()).toContain('kubectl nanny status');
    expect(await kubectl('history', 'deployment/addon', once[1])).toContain('130m -> 7m');
  },
  600_000,
);

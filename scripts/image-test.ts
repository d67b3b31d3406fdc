// Builds the Dockerfile on stand-in base images made of this machine's Node, and runs the result
// against a real API server. It takes Linux and root. docs/install.md says what it does not prove.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { startCluster } from '../test/support/cluster.ts';
import { createNamespace, setNodes } from '../test/support/objects.ts';
import { copyProgram } from '../test/support/programs.ts';
import { CPA_RULES } from '../test/support/replicas.ts';
import { exitOnSignals, scratchDir, startProcess } from '../test/support/scratch.ts';
import { RUNTIME_FLAGS } from './runtime.js';

if (process.platform !== 'linux' || process.getuid() !== 0) {
  console.error('The image test needs Linux and root, for chroot: run it with sudo, keeping PATH.');
  process.exit(1);
}
exitOnSignals();

const output = (command, ...args) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
const HELPER_FOLDERS = [
  '/usr/libexec/podman',
  '/usr/lib/podman',
  ...process.env.PATH.split(':').map((bin) => join(bin, '../lib/podman')),
];
const store = scratchDir({
  'policy.json': '{"default":[{"type":"insecureAcceptAnything"}]}',
  'registries.conf': '',
  // A chroot needs no network helper, yet buildah wants to find one. conda-forge's is beside its bin folder.
  'containers.conf': `[engine]\nhelper_binaries_dir = ${JSON.stringify(HELPER_FOLDERS)}\n`,
});
process.env.CONTAINERS_CONF = join(store, 'containers.conf');
const storage = [
  '--storage-driver=vfs',
  `--root=${store}/root`,
  `--runroot=${store}/run`,
  `--registries-conf=${store}/registries.conf`,
];
const buildah = (...args) => output('buildah', ...storage, ...args);
// buildah's default limits are higher than many machines allow.
const ulimits = ['--ulimit=nofile=4096:4096', '--ulimit=nproc=4096:4096'];
const local = ['--pull-never', '--quiet', `--signature-policy=${store}/policy.json`, ...ulimits];

/** An image of programs with the libraries that they load, and of whatever `furnish` adds. */
function standIn(tag, programs, instructions = '', furnish = (_root) => {}) {
  const context = scratchDir({ Dockerfile: `FROM scratch\nCOPY root/ /\n${instructions}` });
  const root = join(context, 'root');
  for (const [path, source] of Object.entries(programs)) copyProgram(source, root, path);
  furnish(root);
  buildah('bud', '--isolation=chroot', ...local, `--tag=${tag}`, context);
}

console.log('Making the stand-in base images');
const COREUTILS_NOTICE = '/usr/share/doc/coreutils/copyright';
const TRUST = process.env.NODE_EXTRA_CA_CERTS;
// Like the real base, it has the libraries that Node loads, and no Node.
standIn('localhost/runtime', { '/node': process.execPath }, '', (root) => rmSync(join(root, 'node')));
standIn(
  'localhost/builder',
  { '/usr/local/bin/node': process.execPath, '/bin/sh': '/bin/sh', '/usr/bin/env': '/usr/bin/env' },
  `ENV PATH=/usr/local/bin:/usr/bin:/bin npm_config_cache=/cache npm_config_prefer_offline=true npm_config_registry=${output('npm', 'config', 'get', 'registry')}
${TRUST ? 'ENV NODE_EXTRA_CA_CERTS=/trust.pem' : ''}`,
  (root) => {
    cpSync(dirname(dirname(realpathSync(output('sh', '-c', 'command -v npm')))), join(root, 'usr/npm'), {
      recursive: true,
    });
    symlinkSync('../npm/bin/npm-cli.js', join(root, 'usr/bin/npm'));
    mkdirSync(join(root, 'tmp'));
    cpSync(COREUTILS_NOTICE, join(root, COREUTILS_NOTICE));
    if (TRUST) cpSync(realpathSync(TRUST), join(root, 'trust.pem'));
  },
);

console.log('Building the Dockerfile');
const cache = output('npm', 'config', 'get', 'cache');
mkdirSync(cache, { recursive: true });
const bases = ['--build-arg=BUILD_IMAGE=localhost/builder', '--build-arg=RUNTIME_IMAGE=localhost/runtime'];
buildah(
  'bud',
  '--isolation=chroot',
  ...local,
  ...bases,
  `--volume=${cache}:/cache`,
  '--tag=localhost/pod-nanny',
  '.',
);
const container = buildah('from', ...local, 'localhost/pod-nanny');
const root = buildah('mount', container);
for (const absent of ['bin/sh', 'tmp', 'src', 'opt/pod-nanny/node_modules'])
  assert(!existsSync(join(root, absent)), absent);

const cluster = await startCluster();
await setNodes(cluster, 3);
const namespace = await createNamespace(cluster);
const addon = await namespace.createWorkload();
const account = await namespace.createAccount();
cpSync(
  realpathSync(join(account.volume.path, '..data')),
  join(root, 'var/run/secrets/kubernetes.io/serviceaccount'),
  { recursive: true },
);
chmodSync(root, 0o755);
const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: `${cluster.port}` };
const SIZING = ['--deployment=addon', '--container=main', '--extra-cpu=10m'];
const runInImage = (...args) =>
  console.log(
    buildah(
      'run',
      '--isolation=chroot',
      ...Object.entries(env).map((pair) => `--env=${pair.join('=')}`),
      container,
      '--',
      ...args,
    ),
  );

console.log("Running each executable once, as the image's own user");
assert.equal(buildah('inspect', '--format={{.OCIv1.Config.User}}', container), '65532:65532');
runInImage('/pod_nanny', '--once', ...SIZING, '--cpu=100m');
assert.equal(await addon.cpu(), '130m');
runInImage(
  '/cpvpa',
  '--once',
  '--target=deployment/addon',
  '--default-config={"main":{"requests":{"cpu":{"step":"10m","nodesPerStep":1}}}}',
);
assert.equal(await addon.cpu(), '30m');

await account.grant(CPA_RULES);
runInImage(
  '/cluster-proportional-autoscaler',
  '--once',
  '--target=deployment/addon',
  '--configmap=scaler',
  '--default-params={"linear":{"nodesPerReplica":1}}',
);
assert.equal((await addon.read()).spec.replicas, 3);

console.log('Running it as PID 1, as a user who can write nowhere');
const isolation = ['--pid', '--kill-child', `--root=${root}`, '--setuid=12345', '--setgid=12345'];
const pod = startProcess(
  'unshare',
  [...isolation, '/pod_nanny', ...SIZING, '--cpu=200m', '--healthcheck-address=127.0.0.1:0'],
  {
    env: { ...env, PATH: process.env.PATH },
  },
);
await addon.untilCpu('230m');
const pid = Number(
  /\d+/.exec(output('sh', '-c', `grep -l '^PPid:.${pod.child.pid}$' /proc/[0-9]*/status || true`))[0],
);
assert.match(readFileSync(`/proc/${pid}/status`, 'utf8'), /^Uid:\t12345\t[\s\S]*^NSpid:.*\t1$/m);
assert.deepEqual(
  readFileSync(`/proc/${pid}/cmdline`, 'utf8')
    .split('\0')
    .slice(1, 1 + RUNTIME_FLAGS.length),
  RUNTIME_FLAGS,
);
process.kill(pid, 'SIGTERM');
assert.deepEqual([await pod.exited, pod.stderr], [0, '']);

console.log('The image works.');
process.exit();

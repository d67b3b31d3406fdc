import { cpSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RUNTIME_ENV, RUNTIME_FLAGS, shebang } from '../scripts/runtime.js';
import { startNanny } from '../test/support/nanny.ts';
import { both, container, createNamespace, rule } from '../test/support/objects.ts';
import { furnishImage } from '../test/support/programs.ts';
import { CPA_RULES } from '../test/support/replicas.ts';
import { freePort, scratchDir } from '../test/support/scratch.ts';
import { startTcpProxy } from '../test/support/tcp-proxy.ts';
import { until } from '../test/support/wait.ts';
import { anonymousMiB, cpuMs } from './proc.ts';

export const RULES = [
  { nonResourceURLs: ['/metrics'], verbs: ['get'] },
  rule('nodes pods', 'get list watch'),
  rule('events', 'create'),
  ...CPA_RULES,
  rule('deployments daemonsets', 'get patch update', 'apps'),
  rule('replicasets', 'list', 'apps'),
];
const MOUNT = '/var/run/secrets/kubernetes.io';

/** The programs that can be measured: each gives what `startNanny` needs to run it with in-cluster credentials. */
export const OURS = (account) => ({ account });
// These do not collect their own garbage, as the nanny does, so that flag would only make them look worse.
const BARE_FLAGS = RUNTIME_FLAGS.filter((flag) => flag !== '--no-incremental-marking');
const inBareNode = (script) => (account) => ({
  account,
  command: [process.execPath, ...BARE_FLAGS, script],
  env: RUNTIME_ENV,
});
export const BASELINE = inBareNode('bench/baseline.js');
export const FLOOR = inBareNode('bench/floor.cjs');

/** The nanny and the floor as they start in the image, each in a root that has nothing else. */
export function inImage() {
  const root = scratchDir();
  furnishImage(root);
  const floor = shebang('/usr/bin/env', '/nodejs/bin/node') + readFileSync('bench/floor.cjs', 'utf8');
  writeFileSync(join(root, 'floor'), floor, { mode: 0o755 });
  const running = (executable) => (account) => {
    cpSync(realpathSync(join(account.volume.path, '..data')), join(root, account.volume.path), {
      recursive: true,
    });
    return { account, command: ['unshare', '--map-root-user', `--root=${root}`, executable] };
  };
  return { 'pod-nanny': running('/pod_nanny'), floor: running('/floor') };
}
/** Another program knows only the standard path, so it gets a mount namespace with the credentials there. */
export const peer = (path) => (account) => {
  const script = `mount -t tmpfs none /var/run && mkdir -p ${MOUNT} && ln -s "$0" ${MOUNT}/serviceaccount && exec "$@"`;
  return {
    account: {},
    command: ['unshare', '--map-root-user', '--mount', 'sh', '-c', script, account.volume.path, path],
  };
};

export const sizeFor = (nodes) => both({ cpu: `${100 + nodes}m`, memory: `${100 + nodes}Mi` });
export const SIZING = [
  '--deployment=addon',
  '--container=main',
  '--cpu=100m',
  '--extra-cpu=1m',
  '--memory=100Mi',
  '--extra-memory=1Mi',
];

/** Runs a program against a Deployment of its own, through a proxy that counts bytes, while `measure` watches it. */
export async function observe(
  cluster,
  program,
  { flags = SIZING, periodMs = 250, resources = {}, rules = RULES },
  measure,
) {
  const namespace = await createNamespace(cluster);
  const account = await namespace.createAccount(rules);
  const addon = await namespace.createWorkload({ resources });
  // The Go tool compares with a pod.
  await namespace.createPod('addon', { spec: { containers: [container('main', resources)] } });
  const proxy = await startTcpProxy(cluster.port);
  const metricsPort = await freePort();
  const common = [
    `--namespace=${namespace.name}`,
    '--pod=addon',
    `--poll-period=${periodMs}`,
    '--expose-metrics',
    `--address=127.0.0.1:${metricsPort}`,
  ];
  const args = [...common, `--healthcheck-address=127.0.0.1:${await freePort()}`, ...flags];
  const nanny = startNanny(args, { ...program(account), port: proxy.port });
  const { pid } = nanny.child;

  let peakMiB = 0;
  const lately = [];
  const sampler = setInterval(() => {
    try {
      lately.push(anonymousMiB(pid));
      peakMiB = Math.max(peakMiB, lately.at(-1));
    } catch {
      clearInterval(sampler);
    }
  }, 5);

  const scrape = async () => (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  const floorPolls = async () => {
    // By its first write it has a handler for the signal.
    await until('a write', async () => (await addon.generation()) > 1);
    const seen = nanny.stdout.length;
    nanny.child.kill('SIGUSR2');
    return Number(await until('a count of polls', () => nanny.stdout.slice(seen)));
  };
  const goodPolls = async () => {
    if (!nanny.running) throw new Error(`the program exited: ${nanny.stderr.slice(0, 300)}`);
    if (program === FLOOR) return floorPolls();
    const page = await scrape().catch(() => '');
    return [
      ...page.matchAll(/^addon_resizer_execution_outcome\S*(?:limits|updated_resources)"} (\S+)/gm),
    ].reduce((sum, [, count]) => sum + Number(count), 0);
  };
  const untilPolls = async (count) => {
    for (const deadline = performance.now() + 900_000; (await goodPolls()) < count; await sleep(1000)) {
      if (performance.now() > deadline)
        throw new Error(`fewer than ${count} good polls:\n${nanny.stdout.slice(-1000)}`);
    }
  };

  /** The average cost of a poll over some seconds, in which nothing else is asked of the program. */
  const steadyCost = async (seconds, targets = 1) => {
    await untilPolls(5 * targets);
    const first = await goodPolls();
    const [cpu, bytes] = [cpuMs(pid), proxy.bytesToClient];
    lately.length = 0;
    await sleep(seconds * 1000);
    const MiB = lately.reduce((a, b) => a + b) / lately.length;
    const spent = { cpuMs: cpuMs(pid) - cpu, bytes: proxy.bytesToClient - bytes };
    const polls = ((await goodPolls()) - first) / targets;
    return { cpuMs: spent.cpuMs / polls, kB: spent.bytes / polls / 1000, MiB, peakMiB };
  };

  try {
    return await measure({
      nanny,
      pid,
      addon,
      account,
      proxy,
      untilPolls,
      steadyCost,
      scrape,
      goodPolls,
      peakMiB: () => peakMiB,
      /** The peak while `work` runs. */
      async peakDuring(work) {
        lately.length = 0;
        await work();
        return lately.reduce((a, b) => Math.max(a, b), 0);
      },
    });
  } finally {
    clearInterval(sampler);
    await nanny.stop();
    proxy.stop();
    await cluster.call('DELETE', `${namespace.core}/pods/addon`);
  }
}

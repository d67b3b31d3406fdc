import { setTimeout as sleep } from 'node:timers/promises';
import { RUNTIME_ENV, RUNTIME_FLAGS } from '../scripts/runtime.js';
import { startNanny } from '../test/support/nanny.ts';
import { both, container, createNamespace, rule } from '../test/support/objects.ts';
import { CPA_RULES } from '../test/support/replicas.ts';
import { freePort } from '../test/support/scratch.ts';
import { startTcpProxy } from '../test/support/tcp-proxy.ts';
import { anonymousMiB, cpuMs } from './proc.ts';

const RULES = [
  { nonResourceURLs: ['/metrics'], verbs: ['get'] },
  rule('nodes pods', 'get list watch'),
  rule('events', 'create'),
  ...CPA_RULES,
  rule('deployments daemonsets', 'get patch update', 'apps'),
];
const MOUNT = '/var/run/secrets/kubernetes.io';

/** The programs that can be measured: each gives what `startNanny` needs to run it with in-cluster credentials. */
export const OURS = (account) => ({ account });
export const BASELINE = (account) => ({
  account,
  command: [process.execPath, ...RUNTIME_FLAGS, 'bench/baseline.js'],
  env: RUNTIME_ENV,
});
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
  { flags = SIZING, periodMs = 250, resources = {}, prepare = async (_namespace) => [] },
  measure,
) {
  const namespace = await createNamespace(cluster);
  const account = await namespace.createAccount(RULES);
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
  const args = [
    ...common,
    `--healthcheck-address=127.0.0.1:${await freePort()}`,
    ...flags,
    ...(await prepare(namespace)),
  ];
  const nanny = startNanny(args, { ...program(account), port: proxy.port });
  const { pid } = nanny.child;

  let peakMiB = 0;
  const sampler = setInterval(() => {
    try {
      peakMiB = Math.max(peakMiB, anonymousMiB(pid));
    } catch {
      clearInterval(sampler);
    }
  }, 5);

  const goodPolls = async () => {
    if (!nanny.running) throw new Error(`the program exited: ${nanny.stderr.slice(0, 300)}`);
    const page = await fetch(`http://127.0.0.1:${metricsPort}/metrics`).then(
      (response) => response.text(),
      () => '',
    );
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
    await sleep(seconds * 1000);
    const spent = { cpuMs: cpuMs(pid) - cpu, bytes: proxy.bytesToClient - bytes };
    const polls = ((await goodPolls()) - first) / targets;
    return { cpuMs: spent.cpuMs / polls, kB: spent.bytes / polls / 1000, MiB: anonymousMiB(pid), peakMiB };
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
      peakMiB: () => peakMiB,
    });
  } finally {
    clearInterval(sampler);
    await nanny.stop();
    proxy.stop();
    await cluster.call('DELETE', `${namespace.core}/pods/addon`);
  }
}

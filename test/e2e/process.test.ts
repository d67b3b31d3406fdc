import { once as onceEvent } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { EXECUTABLE, runNanny, startNanny } from '../support/nanny.ts';
import { LEAST_RULES, rule, setNodes } from '../support/objects.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { freePort, scratchDir, scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster();

async function occupy(port) {
  const server = createServer().listen(port, '127.0.0.1');
  onTestFinished(() => server.close());
  // If another program has the port, it is just as taken.
  await onceEvent(server, 'listening').catch(() => {});
  return port;
}

test('--help groups the flags and shows an example; --version shows the version', async () => {
  expect(await runNanny(['--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Sizes:\n +--cpu [\s\S]*Examples:/),
  });
  expect(await runNanny(['-version'])).toMatchObject({
    status: 0,
    stdout: `pod-nanny ${JSON.parse(readFileSync('package.json')).version}\n`,
  });
});

test.each(['20.1.0', '24.0.2'])('Node %s is too old, and gets one line', async (version) => {
  const pretend = scratchFile(
    `Object.defineProperty(process.versions, 'node', { value: '${version}' })`,
    'old.cjs',
  );
  const { status, stderr } = await runNanny([], { env: { NODE_OPTIONS: `--require ${pretend}` } });
  expect([status, stderr]).toEqual([1, `pod_nanny needs Node 24.1 or later, and this is Node ${version}\n`]);
});

test('bad flags and a bad policy exit with 2, with no stack trace and no API call', async () => {
  const { once, proxy } = await setScene(cluster, { via: 'tcp' });
  const flags = await once(SIZED_ADDON, '--treshold=5', '--memory=-1');
  expect([flags.status, flags.stderr]).toEqual([
    2,
    'pod_nanny: --treshold: is not a flag; did you mean --threshold?\npod_nanny: --memory: "-1" is negative; use zero or more\n',
  ]);
  const policy = await once(`--policy=${scratchFile(policyFile([{}]))}`);
  expect([policy.status, policy.stderr]).toEqual([
    2,
    expect.stringContaining('targets[0].workload: is required'),
  ]);
  expect(proxy.dials).toBe(0);
});

test('with no credentials it says so and exits', async () => {
  const { status, stderr } = await runNanny(SIZED_ADDON, { env: { HOME: scratchDir() } });
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^pod_nanny: no credentials: .*--kubeconfig\n$/),
  ]);
});

test('--once opens no port, and its status tells how the poll went', async () => {
  const { once } = await setScene(cluster);
  const ports = [`--healthcheck-address=127.0.0.1:${await occupy(await freePort())}`];
  const good = await once(SIZED_ADDON, ports, '--log-format=text');
  expect([good.status, good.stdout]).toEqual([
    0,
    expect.stringMatching(/^\S+Z INFO {2}resized \S+ for 3 nodes /),
  ]);
  await setNodes(cluster, 0);
  expect((await once(SIZED_ADDON)).status).toBe(1);
});

test('a taken port is a warning by default, and fatal if a flag names it', async () => {
  const { access, addon } = await setScene(cluster);
  const taken = `127.0.0.1:${await occupy(8080)}`;
  expect((await runNanny([...SIZED_ADDON, `--healthcheck-address=${taken}`], access)).status).toBe(1);
  const nanny = untilTestEnds(startNanny(SIZED_ADDON, access));
  await addon.untilCpu('130m');
  expect(await nanny.untilLog(/cannot serve/)).toMatchObject({ level: 'warn' });
});

test('health and metrics can share an address', async () => {
  const { start, addon } = await setScene(cluster);
  const address = `127.0.0.1:${await freePort()}`;
  start(SIZED_ADDON, `--healthcheck-address=${address}`, `--address=${address}`);
  await addon.untilCpu('130m');
  const statuses = await Promise.all(
    ['healthz', 'metrics', 'other'].map(async (path) => (await fetch(`http://${address}/${path}`)).status),
  );
  expect(statuses).toEqual([200, 200, 404]);
});

test.each([[[]], [['--leader-election-enable']]])(
  'SIGTERM ends it with status 0, even while the server hangs (%j)',
  async (flags) => {
    const { start, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = () => true;
    const nanny = start(SIZED_ADDON, flags, '--request-timeout=1h');
    await until('a request', () => proxy.requests.length > 0);
    expect(await nanny.stop('SIGTERM')).toBe(0);
  },
);

test.each([
  ['a pipe that nobody reads', '| until [ -s $STATUS ]; do sleep 0.1; done'],
  ['a full disk', '>/dev/full'],
  ['a closed pipe', '| true'],
])('logging to %s stops neither resizes, probes nor SIGTERM', async (_, redirection) => {
  const { access, addon } = await setScene(cluster);
  const address = `127.0.0.1:${await freePort()}`;
  const [pidFile, statusFile] = [scratchFile(''), scratchFile('')];
  const script = `STATUS=${statusFile}; { "$@" & echo $! >${pidFile}; wait $!; echo $? >$STATUS; } ${redirection}`;
  const flags = [
    '--v=4',
    '--poll-period=1',
    '--expose-metrics',
    `--address=${address}`,
    `--healthcheck-address=${address}`,
  ];
  startNanny([...SIZED_ADDON, ...flags], { ...access, command: ['bash', '-c', script, 'bash', EXECUTABLE] });
  const pid = Number(await until('its process id', () => readFileSync(pidFile, 'utf8')));
  onTestFinished(() => readFileSync(statusFile, 'utf8') || process.kill(pid, 'SIGKILL'));

  const get = (path) =>
    fetch(`http://${address}/${path}`).then(
      (response) => response.text(),
      () => '',
    );
  await until(
    'dropped lines',
    async () => /^pod_nanny_log_lines_dropped_total [1-9]/m.test(await get('metrics')),
    100_000,
  );
  await setNodes(cluster, 4);
  await addon.untilCpu('140m');
  expect(await get('healthz')).toBe('OK');
  process.kill(pid, 'SIGTERM');
  expect(await until('its exit', () => readFileSync(statusFile, 'utf8'))).toBe('0\n');
});

test('plan needs no cluster, and speaks JSON', async () => {
  const { status, stdout } = await runNanny([
    'plan',
    '--policy=docs/examples/kube-state-metrics.yaml',
    '--nodes=100,10',
    '--pods-per-node=512',
    '--output=json',
  ]);
  expect(status).toBe(0);
  const sizes = (cpu, request, limit) => ({
    'kube-state-metrics': { requests: { cpu, memory: request }, limits: { memory: limit } },
  });
  expect(JSON.parse(stdout)).toEqual({
    assumptions: { coresPerNode: 4, podsPerNode: 512, containersPerPod: 2 },
    targets: [
      {
        target: 'monitoring/statefulset/kube-state-metrics',
        resizes: expect.any(Number),
        limitRules: { 'kube-state-metrics': { cpu: 'none', memory: 'learn' } },
        sizes: [
          { nodes: 10, cores: 40, pods: 5120, containers: sizes('44m', '220Mi', '660Mi') },
          { nodes: 100, cores: 400, pods: 51_200, containers: sizes('80m', '1300Mi', '3900Mi') },
        ],
      },
    ],
  });
});

test('/healthz answers before the nanny has found its cluster, and /readyz says no', async () => {
  const port = await freePort();
  // Reading its ConfigMap is the first thing that it asks of a server, and this one never answers.
  const { proxy, start } = await setScene(cluster, { via: 'tcp' });
  proxy.newConnections = 'hang';
  start('--target=deployment/addon', '--configmap=scaler', `--healthcheck-address=127.0.0.1:${port}`);
  const statusOf = (path) =>
    fetch(`http://127.0.0.1:${port}${path}`).then(
      ({ status }) => status,
      () => 0,
    );
  expect([await until('/healthz', () => statusOf('/healthz')), await statusOf('/readyz')]).toEqual([
    200, 503,
  ]);
});

test.each(['json', 'text'])(
  "an annotation's text stays text in a %s log, in Events and in status",
  async (format) => {
    const { addon, namespace, once, access } = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('events', 'create')],
    });
    const why = 'a\x1b[2Jb\rc\u202ed\u2028e\x9bf';
    await once(SIZED_ADDON);
    const stored = JSON.parse(await addon.annotation('pod-nanny/resizes'));
    const [policy] = Object.keys(stored.by);
    const at = Date.now();
    const bound = {
      slot: 'main limits.cpu',
      value: '1',
      kind: 'ceiling',
      policy,
      at,
      until: at + 600_000,
      failures: 1,
      why,
    };
    await addon.annotate('pod-nanny/resizes', JSON.stringify({ ...stored, bounds: [bound] }));
    const { stdout: log } = await once(SIZED_ADDON, `--log-format=${format}`);
    const { stdout: status } = await runNanny(['status', ...SIZED_ADDON, `--output=${format}`], access);
    const events = (await namespace.events()).map(({ message }) => message).join('\n');
    for (const text of [log, status, events]) {
      expect(text).toMatch(/c\\+u202ed\\+u2028e/);
      expect(text).toMatch(/^[\n -~]*$/);
    }
  },
);

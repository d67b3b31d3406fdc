import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import {
  both,
  container,
  createNamespace,
  LEAST_RULES,
  LIST_NODES,
  PATCH_WORKLOADS,
  rule,
  setNodes,
} from '../support/objects.ts';
import { ADDON, SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { mountedVolume, scratchDir, scratchFile } from '../support/scratch.ts';
import { range, until } from '../support/wait.ts';

const cluster = useCluster();
const target = (workload, cpu = { base: '100m', perNode: '10m' }, rest = {}) => ({
  workload,
  containers: { main: { cpu } },
  ...rest,
});

describe('a policy', () => {
  test('sizes every kind, in any namespace, from one census over one connection', async () => {
    const { start, namespace, account } = await setScene(cluster, { workload: null });
    const elsewhere = await createNamespace(cluster);
    const kinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];
    const workloads = await Promise.all([
      ...kinds.map((kind) => namespace.createWorkload({ kind })),
      elsewhere.createWorkload(),
    ]);
    const targets = [
      ...kinds.map((kind) => target(`${kind}/addon`)),
      target('deployment/addon', undefined, { namespace: elsewhere.name }),
    ];
    const nanny = start(`--policy=${scratchFile(policyFile(targets))}`, '--poll-period=3600000');
    for (const workload of workloads) await workload.untilCpu('130m');
    expect([
      account.requests('list').length,
      await nanny.metric('pod_nanny_connections_opened_total'),
    ]).toEqual([1, 1]);
  });

  test('changes all containers in one write, native sidecars too, from all four counts', async () => {
    const pod = {
      containers: [container('main', both({ cpu: '1' }))],
      initContainers: [container('proxy', {}, { restartPolicy: 'Always' })],
    };
    const { once, addon, namespace } = await setScene(cluster, {
      rules: [rule('nodes pods', 'list'), PATCH_WORKLOADS],
      workload: { pod },
    });
    await namespace.createPod('two', { spec: { containers: [container('a'), container('b')] } });
    const containers = {
      main: {
        cpu: { base: '40m', perCore: '0.1m', limit: 'none' },
        memory: { base: '100Mi', perNode: '2Mi', perPod: '10Mi', limit: 1.5 },
      },
      proxy: { 'ephemeral-storage': { perContainer: '1Gi' } },
    };
    await once(`--policy=${scratchFile(policyFile([{ workload: 'deployment/addon', containers }]))}`);
    expect(await addon.resources('main')).toEqual({
      requests: { cpu: '42m', memory: '116Mi' },
      limits: { memory: '174Mi' },
    });
    expect(await addon.resources('proxy')).toEqual(both({ 'ephemeral-storage': '2Gi' }));
    expect(await addon.generation()).toBe(2);
  });

  test('is reloaded, and a bad one leaves the last good one in force', async () => {
    const { start, addon, namespace } = await setScene(cluster);
    const other = await namespace.createWorkload({ name: 'other' });
    const volume = mountedVolume({ policy: policyFile([target('deployment/addon')]) });
    const nanny = start(`--policy=${volume.path}/policy`);
    await addon.untilCpu('130m');

    volume.update({ policy: policyFile([target('deployment/addon', { bse: 1 })]) });
    await nanny.untilLog(/targets\[0\].containers.main.cpu.bse: .*did you mean "base"/);
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');

    volume.update({ policy: policyFile([target('deployment/other', { perCore: '1m' })]) });
    await other.untilCpu('16m');
    expect((await nanny.get('/metrics')).text).not.toContain('deployment/addon');
    await until('readiness', async () => (await nanny.get('/readyz')).status === 200);
  });

  test('is not held up by a target that hangs or fails', async () => {
    const { start, addon, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ url }) => url.endsWith('/hangs');
    const nanny = start(
      `--policy=${scratchFile(policyFile(['hangs', 'absent', 'addon'].map((name) => target(`deployment/${name}`))))}`,
      '--request-timeout=1h',
    );
    await addon.untilCpu('130m');
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
    expect(proxy.requests.filter(({ url }) => url.endsWith('/hangs'))).toHaveLength(1);
    expect((await nanny.get('/readyz')).text).toMatch(
      /^\S+hangs: no poll has succeeded yet\n\S+absent: .*does not exist.*\n$/,
    );
  });

  test('bounds its concurrency, and many hanging targets hold up the rest for one timeout only', async () => {
    const { start, addon, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ url }) => url.includes('/hangs-');
    const hanging = () => proxy.requests.filter(({ url }) => url.includes('/hangs-'));
    const names = [...range(0, 40).map((index) => `hangs-${index}`), 'addon'];
    const nanny = start(
      `--policy=${scratchFile(policyFile(names.map((name) => target(`deployment/${name}`))))}`,
      '--request-timeout=1s',
    );
    await addon.untilCpu('130m');
    await until('every first failure', () => hanging().length > 44);
    expect(new Set(hanging().map(({ url }) => url)).size).toBe(40);
    expect(nanny.logs(/hangs-.*no whole answer/)).toHaveLength(1);
    const failures = await nanny.outcomes('error_getting_resources');
    await nanny.polls(10, 'resources_within_limits');
    expect((await nanny.outcomes('error_getting_resources')) - failures).toBeLessThan(40);
    expect(nanny.stderr).toBe('');
  });

  test('works on sixteen targets at once', async () => {
    const { start, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ url }) => url.includes('/deployments/');
    const targets = range(0, 40).map((index) => target(`deployment/hangs-${index}`));
    const volume = mountedVolume({ policy: policyFile(targets) });
    const nanny = start(`--policy=${volume.path}/policy`, '--request-timeout=1h');
    const reads = () => proxy.requests.filter(({ url }) => url.includes('/deployments/')).length;
    await until('sixteen reads', () => reads() >= 16);
    // A reload shows that further rounds have passed.
    volume.update({ policy: `${policyFile(targets)}\n` });
    await nanny.untilLog(/reloaded/);
    expect(reads()).toBe(16);
  });
});

describe('guard rails', () => {
  test('a maximum binds even within the threshold, and shows in the log and the metrics', async () => {
    const { start, addon } = await setScene(cluster, {
      workload: { kind: 'StatefulSet', resources: both({ cpu: '126m' }) },
    });
    const nanny = start(
      '--target=statefulset/addon',
      SIZED_ADDON.slice(1),
      '--max-cpu=125m',
      '--threshold=20',
    );
    await addon.untilCpu('125m');
    await nanny.polls(3);
    expect([
      nanny.logs(/held at 125m by its maximum/).length,
      await nanny.metric('pod_nanny_capped'),
    ]).toEqual([1, 1]);
  });

  test('a fixed limit caps nothing', async () => {
    const { start, addon } = await setScene(cluster, {
      workload: { pod: { containers: [container('app')] } },
    });
    const nanny = start(
      '--target=deployment/addon',
      '--config-file=test/fixtures/cases/fixed-limit-capped.json',
    );
    await nanny.polls(2, 'resources_within_limits');
    expect(await addon.resources()).toEqual({ requests: { memory: '130Mi' }, limits: { memory: '2Gi' } });
    expect([nanny.logs(/capped/), await nanny.metric('pod_nanny_capped')]).toEqual([[], 0]);
  });

  test('--v=4 logs every poll that holds', async () => {
    const { start } = await setScene(cluster, { workload: { resources: both({ cpu: '9' }) } });
    const nanny = start(SIZED_ADDON, '--scale-down-delay=1h', '--v=4');
    await until('three lines', () => nanny.logs(/would resize/).length >= 3);
    expect(
      nanny
        .logs(/would resize/)
        .map(({ level }) => level)
        .slice(0, 3),
    ).toEqual(['info', 'debug', 'debug']);
  });

  test('a kept limit holds the request, with a warning', async () => {
    const { once, addon } = await setScene(cluster, { workload: { resources: { limits: { cpu: '120m' } } } });
    const nanny = await once(SIZED_ADDON, '--cpu-limit=keep');
    expect(await addon.resources()).toEqual(both({ cpu: '120m' }));
    expect(nanny.logs(/held at 120m by the limit/)).toMatchObject([{ level: 'warn' }]);
  });

  test('a dip shorter than the window changes nothing, growth is not held, and a lasting fall is followed', async () => {
    const { start, addon } = await setScene(cluster, { workload: { resources: both({ cpu: '130m' }) } });
    const steady = start(SIZED_ADDON, '--scale-down-window=1h');
    await setNodes(cluster, 2);
    await steady.polls(3, 'scale_up_down_delay');
    await setNodes(cluster, 4);
    await addon.untilCpu('140m');
    await steady.untilLog(/^resized .* for 4 nodes/);
    expect(steady.logs(/^resized/)).toHaveLength(1);
    await steady.stop();

    await setNodes(cluster, 1);
    const startedAt = performance.now();
    start(SIZED_ADDON, '--scale-down-window=2s');
    await addon.untilCpu('110m');
    expect(performance.now() - startedAt).toBeGreaterThan(2000);
  });

  test('a failed read starts the window again', async () => {
    const { start, addon, proxy } = await setScene(cluster, {
      via: 'api',
      workload: { resources: both({ cpu: '9' }) },
    });
    let failedAt = Number.NaN;
    proxy.intercept = ({ refuse, at }) => {
      if (failedAt || at - proxy.requests[0].at < 1000) return false;
      failedAt = at;
      return refuse(500);
    };
    const nanny = start(SIZED_ADDON, '--scale-down-window=3s');
    await addon.untilCpu('130m');
    expect(nanny.logs(/an injected fault/)).toHaveLength(1);
    expect(performance.now() - failedAt).toBeGreaterThan(3000);
  });

  const MEMORY = [...ADDON, '--memory=100Mi'];
  const oomKilled = (minutesAgo) => {
    const terminated = {
      reason: 'OOMKilled',
      exitCode: 137,
      finishedAt: new Date(Date.now() - minutesAgo * 60_000).toISOString(),
    };
    return {
      labels: { app: 'addon' },
      status: { containerStatuses: [{ name: 'main', image: 'x', lastState: { terminated } }] },
    };
  };
  const stranger = {
    ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'other', uid: 'x', controller: true }],
  };

  test.each([
    ['holds memory after a recent kill', 'list', oomKilled(59), [], '1Gi'],
    ['lets go after an hour', 'list', oomKilled(61), [], '100Mi'],
    ['can be turned off', 'list', oomKilled(1), ['--oom-guard=0'], '100Mi'],
    ["ignores another workload's pod", 'list', { ...oomKilled(1), ...stranger }, [], '100Mi'],
    ["reads --pod under addon-resizer's role", 'get', oomKilled(1), ['--pod=victim'], '1Gi'],
    ['costs one log line where RBAC shows no pod', 'get', oomKilled(1), [], '100Mi'],
  ])('the OOM guard %s', async (name, verb, pod, flags, memory) => {
    const { once, addon, namespace } = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('pods', verb)],
      workload: { resources: both({ memory: '1Gi' }) },
    });
    await namespace.createPod('victim', pod);
    const nanny = await once(MEMORY, flags);
    expect([nanny.status, await addon.resources()]).toEqual([0, both({ memory })]);
    expect(nanny.logs(/the OOM guard is off/)).toHaveLength(Number(name.includes('log line')));
  });

  test('the OOM guard looks at pods only when about to shrink', async () => {
    const { start, addon, account, namespace } = await setScene(cluster, {
      rules: [...LEAST_RULES, rule('pods', 'list')],
      workload: { resources: both({ memory: '1Mi' }) },
    });
    await namespace.createPod('victim', oomKilled(1));
    const nanny = start(MEMORY, '--extra-memory=10Mi');
    await nanny.polls(3, 'resources_within_limits');
    expect(account.requests('list', 'pods')).toHaveLength(0);
    await setNodes(cluster, 2);
    await nanny.polls(5, 'scale_up_down_delay');
    expect([account.requests('list', 'pods').length, await addon.resources()]).toEqual([
      1,
      both({ memory: '130Mi' }),
    ]);
  });
});

describe('check', () => {
  test('reports on everything and changes nothing', async () => {
    const { check, addon, account } = await setScene(cluster);
    await addon.setResources(both({ cpu: '50m' }), 'helm');
    const before = await addon.read();
    const { status, stdout } = await check(SIZED_ADDON);
    for (const expected of [
      'reachable over HTTP/2',
      `authenticated as ${account.username}`,
      'may list nodes (needed',
      'may not create events',
      '3 nodes',
      'main requests.cpu: actual 50m, wanted 130m',
      'field manager helm',
      'dry run of the write passes',
    ]) {
      expect(stdout).toContain(expected);
    }
    expect([status, await addon.read()]).toEqual([0, before]);
  });

  test('reads a policy from inside a manifest, and warns of a unit slip', async () => {
    const { check } = await setScene(cluster);
    const data = { 'policy.yaml': policyFile([target('deployment/addon', { base: 100 })]) };
    const { stdout } = await check(`--policy=${scratchFile(JSON.stringify({ kind: 'ConfigMap', data }))}`);
    expect(stdout).toMatch(/valid, with 1 target\n +warn .*did you mean 100m/);
  });

  test('prints the least RBAC that is missing, which kubectl can apply', async () => {
    const { check, once, addon } = await setScene(cluster, { rules: [] });
    const flags = [...SIZED_ADDON, '--leader-election-enable'];
    const { status, stdout } = await check(flags);
    expect(status).toBe(1);
    expect(stdout).toContain(
      'resources: [deployments]\n    resourceNames: [addon]\n    verbs: [get, patch]\n',
    );
    execFileSync(
      'kubectl',
      [`--kubeconfig=${cluster.kubeconfig()}`, `--cache-dir=${scratchDir()}`, 'apply', '-f', '-'],
      { input: stdout },
    );
    await until('check to pass', async () => (await check(flags)).status === 0);
    await once(flags);
    expect(await addon.cpu()).toBe('130m');
  });

  test.each([
    ['a wrong container', ['--container=other'], /FAIL .*no container named other/],
    ['a wrong workload', ['--deployment=other'], /FAIL .*other does not exist/],
    ['a missing in-place right', ['--resize-mode=in-place'], /FAIL +may not patch pods\/resize/],
  ])('fails for %s', async (_, flags, finding) => {
    expect(await (await setScene(cluster)).check(SIZED_ADDON, flags)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(finding),
    });
  });

  test('fails for a write that the server would refuse, or a server that is down', async () => {
    const { check, proxy } = await setScene(cluster, {
      via: 'tcp',
      rules: [LIST_NODES, rule('deployments', 'patch', 'apps')],
    });
    const refused = await check(
      '--target=deployment/addon',
      '--default-config={"main":{"requests":{"storage":{"base":"1"}}}}',
    );
    expect(refused).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/FAIL +a dry run of the write fails.*422/),
    });
    proxy.newConnections = 'reset';
    expect(await check(SIZED_ADDON)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('not reachable'),
    });
  });
});

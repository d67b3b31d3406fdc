import { describe, expect, test } from 'vitest';
import { ANNOTATION } from '../../src/reconcile/annotation/annotation.ts';
import { agedAnnotation } from '../support/fixtures.ts';
import { both, container, LEAST_RULES, rule, setNodes } from '../support/objects.ts';
import { SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { range, until } from '../support/wait.ts';
import { installWebhook } from '../support/webhook.ts';

const cluster = useCluster();

describe('another writer', () => {
  const THEIRS = both({ cpu: '50m' });
  const scene = () =>
    setScene(cluster, { rules: [...LEAST_RULES, rule('events', 'create')], workload: { resources: THEIRS } });

  test('is corrected twice, and then named and left alone', async () => {
    const { start, addon, namespace } = await scene();
    const nanny = start(SIZED_ADDON);
    for (const _ of range(0, 3)) {
      await addon.untilCpu('130m');
      expect(nanny.logs(/fight/)).toEqual([]);
      await addon.setResources(THEIRS, 'argocd-controller');
    }
    await nanny.polls(10, 'scale_up_down_delay');

    const { metadata, spec } = await addon.read();
    expect([metadata.generation - 1, await addon.cpu(), spec.template.metadata.annotations]).toEqual([
      6,
      '50m',
      undefined,
    ]);
    expect(nanny.logs(/fight/)).toMatchObject([
      { level: 'warn', msg: expect.stringMatching(/"argocd-controller".*ignoreDifferences/) },
    ]);
    expect(await nanny.metric('pod_nanny_fighting')).toBe(1);
    expect((await namespace.events()).filter(({ reason }) => reason === 'ResizeFight')).toHaveLength(1);
  });

  test('is remembered through restarts, until the hold has passed', async () => {
    const { once, addon, account } = await scene();
    for (const _ of range(0, 5)) {
      await once(SIZED_ADDON);
      await addon.setResources(THEIRS, 'kustomize-controller');
    }
    expect(account.requests('patch')).toHaveLength(3);

    // The hold counts from the other writer's change, so that is made a minute older too.
    const { annotations, managedFields } = (await addon.read()).metadata;
    const earlier = (entry) => ({ ...entry, time: new Date(Date.parse(entry.time) - 62_000).toISOString() });
    const aged = { annotations: { [ANNOTATION]: agedAnnotation(annotations[ANNOTATION], 62_000) } };
    await cluster.call('PATCH', addon.path, {
      metadata: { ...aged, managedFields: managedFields.map(earlier) },
    });
    await once(SIZED_ADDON);
    expect(await addon.cpu()).toBe('130m');
    expect(Object.values(JSON.parse((await addon.read()).metadata.annotations[ANNOTATION]).by)).toMatchObject(
      [{ holds: 1 }],
    );
  });

  test('that replaces the whole object, annotation and all, is noticed too', async () => {
    const { start, addon } = await scene();
    const { spec } = await addon.read();
    const nanny = start(SIZED_ADDON);
    for (const _ of range(0, 3)) {
      await addon.untilCpu('130m');
      await cluster.call('PUT', `${addon.path}?fieldManager=addon-manager`, {
        metadata: { name: 'addon' },
        spec,
      });
    }
    expect((await nanny.untilLog(/fight/)).msg).toContain('"addon-manager"');
  });

  test('that is a second nanny causes six rollouts at most, through restarts', async () => {
    const { once, addon } = await scene();
    let said = '';
    for (const turn of range(0, 10)) said += (await once(SIZED_ADDON, `--cpu=${1 + (turn % 2)}`)).stdout;
    expect((await addon.generation()) - 1).toBe(6);
    expect(said).toContain('another pod-nanny');
  });

  test('is not imagined where nannies agree, or size different containers', async () => {
    const { start, addon } = await setScene(cluster, {
      workload: { pod: { containers: [container('main'), container('side')] } },
    });
    const nannies = [start(SIZED_ADDON), start(SIZED_ADDON), start(SIZED_ADDON, '--container=side')];
    await Promise.all(nannies.map((nanny) => nanny.polls(1)));
    // Each replica in turn misses two sizes, and so never sees the template agree with its own last write.
    for (const nodes of range(4, 16)) {
      const [absent, present] = nodes % 4 < 2 ? nannies : [nannies[1], nannies[0]];
      absent.child.kill('SIGSTOP');
      await setNodes(cluster, nodes);
      present.child.kill('SIGCONT');
      await addon.untilCpu(`${100 + 10 * nodes}m`);
    }
    for (const nanny of nannies) nanny.child.kill('SIGCONT');
    await Promise.all(nannies.map((nanny) => nanny.polls(2, 'resources_within_limits')));
    expect(nannies.map((nanny) => nanny.logs(/^resized/).length >= 3)).toEqual([true, true, true]);
    expect(await addon.resources('side')).toEqual(both({ cpu: '250m' }));
    expect(nannies.flatMap((nanny) => nanny.logs(/fight/))).toEqual([]);
  });

  test('is not imagined where the answers to writes are lost', async () => {
    const { start, addon, proxy } = await setScene(cluster, { via: 'api' });
    proxy.intercept = ({ method, cut }) => method === 'PATCH' && cut();
    const nanny = start(SIZED_ADDON);
    for (const nodes of range(4, 9)) {
      await setNodes(cluster, nodes);
      await addon.untilCpu(`${100 + 10 * nodes}m`);
    }
    expect(nanny.logs(/fight/)).toEqual([]);
  });

  test('is not imagined where the workload is deleted and created again', async () => {
    const { start, addon, namespace } = await setScene(cluster);
    const nanny = start(SIZED_ADDON);
    for (const _ of range(0, 5)) {
      await addon.untilCpu('130m');
      await cluster.call('DELETE', addon.path);
      await namespace.createWorkload();
    }
    await addon.untilCpu('130m');
    expect(nanny.logs(/fight/)).toEqual([]);
  });

  const flags = ['--deployment=addon', '--container=main', '--memory=100Mi', '--extra-memory=10Mi'];
  const roundMemoryUp = ({ spec }) => {
    const asked = Number.parseInt(spec.template.spec.containers[0].resources.limits.memory, 10);
    const value = both({ memory: `${Math.ceil(asked / 64) * 64}Mi` });
    return [{ op: 'replace', path: '/spec/template/spec/containers/0/resources', value }];
  };

  test("is not imagined where the answer that showed a webhook's rounding was lost", async () => {
    const { start, addon, namespace, proxy } = await setScene(cluster, { via: 'api' });
    await installWebhook(cluster, namespace, addon, roundMemoryUp);
    const resizes = [];
    proxy.intercept = (exchange) =>
      exchange.body.includes('"containers"') && resizes.push(exchange.body) === 1 && exchange.cut();
    await start(flags).polls(5, 'resources_within_limits');
    expect([resizes.length, await addon.resources()]).toEqual([1, both({ memory: '192Mi' })]);
  });

  test('is not imagined where a webhook rounds memory up, and each size is written once', async () => {
    const { start, once, addon, namespace, account } = await setScene(cluster);
    await installWebhook(cluster, namespace, addon, roundMemoryUp);
    const nanny = start(flags);
    for (const nodes of range(3, 11)) {
      await setNodes(cluster, nodes);
      await nanny.untilLog(new RegExp(`^resized .* for ${nodes} nodes`));
      await nanny.polls(3, 'resources_within_limits');
    }
    await nanny.stop();
    await once(flags);
    const asked = account.requests('patch').flatMap(({ patch }) => patch.spec.template.spec.containers ?? []);
    expect(asked.map(({ resources }) => resources.limits.memory)).toEqual(
      range(13, 21).map((tens) => `${tens}0Mi`),
    );
    expect([await addon.resources(), nanny.logs(/fight/)]).toEqual([both({ memory: '256Mi' }), []]);
  });

  test('that damages the annotation does no harm', async () => {
    const { once, addon } = await scene();
    await cluster.call('PATCH', addon.path, { metadata: { annotations: { [ANNOTATION]: '{"v":1,"by":' } } });
    await once(SIZED_ADDON);
    expect([await addon.cpu(), JSON.parse((await addon.read()).metadata.annotations[ANNOTATION]).v]).toEqual([
      '130m',
      1,
    ]);
  });
});

describe('leader election', () => {
  const rules = [...LEAST_RULES, rule('leases', 'get create update', 'coordination.k8s.io')];
  const election = (lease, renew) => [
    '--leader-election-enable',
    `--leader-election-lease-duration=${lease}`,
    `--leader-election-renew-deadline=${renew}`,
    '--leader-election-retry-period=200ms',
  ];
  const leases = (namespace) => `/apis/coordination.k8s.io/v1/namespaces/${namespace.name}/leases`;

  test('a standby is ready, does nothing, and takes the Lease that SIGTERM releases', async () => {
    const { start, addon } = await setScene(cluster, { rules });
    const leader = start(SIZED_ADDON, election('1h', '1m'));
    await addon.untilCpu('130m');
    const standby = start(SIZED_ADDON, election('1h', '1m'), '--cpu=1', '--poll-period=3600000');
    await standby.untilLog(/standing by/);
    await leader.polls(3);
    expect([
      (await standby.get('/readyz')).status,
      await standby.outcomes(),
      await standby.metric('pod_nanny_leader'),
    ]).toEqual([200, 0, 0]);

    expect(await leader.stop('SIGTERM')).toBe(0);
    await addon.untilCpu('1030m');
    expect(await standby.metric('pod_nanny_leader')).toBe(1);
  });

  test('two installs in one namespace both lead, each with its own Lease', async () => {
    const { start, addon, namespace } = await setScene(cluster, { rules });
    const other = await namespace.createWorkload({ name: 'other' });
    start(SIZED_ADDON, election('1h', '1m'));
    start(SIZED_ADDON, election('1h', '1m'), '--deployment=other', '--leader-election-lease-name=second');
    await Promise.all([addon.untilCpu('130m'), other.untilCpu('130m')]);
    const { items } = await cluster.call('GET', leases(namespace));
    expect(items.map(({ metadata }) => metadata.name)).toEqual(['addon-resizer', 'second']);
  });

  test('--once leaves the poll to a leader that is alive, and waits out one that is dead', async () => {
    const { start, once, addon } = await setScene(cluster, { rules });
    const leader = start(SIZED_ADDON, election('3s', '2s'));
    await addon.untilCpu('130m');
    const larger = [...SIZED_ADDON, ...election('3s', '2s'), '--cpu=1'];
    expect([(await once(larger)).status, await addon.cpu()]).toEqual([0, '130m']);
    await leader.stop('SIGKILL');
    expect([(await once(larger)).status, await addon.cpu()]).toEqual([0, '1030m']);
  });

  test("another's Lease expires by the local clock, whatever times it holds", async () => {
    const { start, addon, namespace } = await setScene(cluster, { rules });
    const spec = (year) => ({
      holderIdentity: 'the-go-tool',
      leaseDurationSeconds: 3,
      renewTime: `${year}-01-01T00:00:00.000000Z`,
    });
    await cluster.call('POST', leases(namespace), { metadata: { name: 'addon-resizer' }, spec: spec(1970) });
    const nanny = start(SIZED_ADDON, election('2s', '1s'));
    for (const year of range(1971, 1991)) {
      await cluster.call('PATCH', `${leases(namespace)}/addon-resizer`, { spec: spec(year) });
      await new Promise((resolve) => setTimeout(resolve, 250));
    }
    expect([nanny.logs(/the-go-tool is the leader/).length, await addon.generation()]).toEqual([1, 1]);

    await cluster.call('PATCH', `${leases(namespace)}/addon-resizer`, { spec: spec(2999) });
    await addon.untilCpu('130m');
    expect((await cluster.call('GET', `${leases(namespace)}/addon-resizer`)).spec).toMatchObject({
      leaseTransitions: 1,
      leaseDurationSeconds: 2,
    });
  });

  test('a leader that cannot renew stops writing before its Lease runs out, and comes back', async () => {
    const { start, addon, proxy } = await setScene(cluster, { rules, via: 'api' });
    const nanny = start(SIZED_ADDON, election('1h', '2s'));
    await addon.untilCpu('130m');
    proxy.intercept = ({ url }) => url.includes('/leases');
    await nanny.untilLog(/no longer the leader/);
    await setNodes(cluster, 4);
    const attempts = proxy.requests.length;
    await until('another attempt to renew', () => proxy.requests.length > attempts + 1);
    expect([await addon.cpu(), (await nanny.get('/healthz')).status]).toEqual(['130m', 200]);

    proxy.intercept = undefined;
    await addon.untilCpu('140m');
  });
});

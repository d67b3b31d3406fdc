// The built nanny runs beside the API server here, and gives addons on the node sizes that cannot work.
import { describe, test } from 'vitest';
import { parseQuantity } from '../../src/sizing/quantity.ts';
import { NODE_NAME } from './machine/boot.ts';
import { eventually, setNodeScene } from './scene.ts';

export function badSizeCases(cluster) {
  describe.for(['Deployment', 'StatefulSet', 'DaemonSet'])('a %s keeps running, given a size', (kind) => {
    async function runningScene(context) {
      // With Recreate, a Deployment too stops its pod first.
      const spec = kind === 'Deployment' ? { strategy: { type: 'Recreate' } } : {};
      const scene = await setNodeScene(cluster, context, { kind, spec });
      return { ...scene, first: await scene.untilRunningAt('64Mi') };
    }

    test('that is too small', async (context) => {
      const { start, untilRunningAt, addon } = await runningScene(context);
      await start('--memory=16Mi').untilLog(/^rolled back .* main was OOM-killed/);
      await untilRunningAt('64Mi');
      context.expect((await addon.resources()).limits.memory).toBe('64Mi');
    });

    test('that is too large for any node, and its pod is not replaced', async (context) => {
      const { start, untilRunningAt, first } = await runningScene(context);
      await start('--memory=64Gi').untilLog(/is not written, because a pod that requests 64Gi of memory/);
      context.expect((await untilRunningAt('64Mi')).metadata.uid).toBe(first.metadata.uid);
    });

    test('that is too large for what is free on the node', async (context) => {
      const { start, untilRunningAt, first } = await runningScene(context);
      const { allocatable } = (await cluster.call('GET', `/api/v1/nodes/${NODE_NAME}`)).status;
      // The node could hold it if it were empty, but this neighbour is on it.
      const neighbour = await setNodeScene(cluster, context);
      await neighbour.untilRunningAt('64Mi');
      const bytes = parseQuantity(allocatable.memory) / 10n ** 9n;
      await start(`--memory=${bytes}`, '--rollout-timeout=20s').untilLog(
        /^rolled back .* no node has had enough memory/,
      );
      context.expect((await untilRunningAt('64Mi')).metadata.uid).not.toBe(first.metadata.uid);
    });

    test('above a LimitRange, and its pod is not replaced', async (context) => {
      const { start, untilRunningAt, namespace, first } = await runningScene(context);
      await namespace.limitRange({ type: 'Container', max: { memory: '64Mi' } });
      await start('--memory=512Mi').untilLog(/held at 64Mi by the LimitRange/);
      context.expect((await untilRunningAt('64Mi')).metadata.uid).toBe(first.metadata.uid);
    });

    test('above a quota, and its pod is not replaced', async (context) => {
      const { start, untilRunningAt, namespace, first } = await runningScene(context);
      await namespace.quota({ 'limits.memory': '400Mi' });
      await start('--memory=512Mi').untilLog(/is not written, .* ResourceQuota \S+ has 336Mi left/);
      context.expect((await untilRunningAt('64Mi')).metadata.uid).toBe(first.metadata.uid);
    });

    test('after it was born too small', async (context) => {
      const { start, untilRunningAt, pods, statusOf } = await setNodeScene(cluster, context, {
        kind,
        memory: '16Mi',
      });
      // A container that is up can be mended in place. After its third kill, it stays down until the nanny has looked.
      const isDown = (status) => status?.restartCount > 1 && !status.state.running;
      await eventually('an OOM loop', async () => (await pods()).map(statusOf).some(isDown));
      await start('--memory=64Mi', '--resize-mode=in-place-or-recreate').untilLog(
        /falling back to the template .* OOM loop/,
      );
      const fresh = async () => statusOf(await untilRunningAt('64Mi')).restartCount === 0;
      context.expect(await eventually('a pod that has never been killed', fresh)).toBe(true);
    });
  });

  // The resize races the next kill. If it wins the pod is mended, and if not the nanny must fall back.
  test('a pod that was born too small, and is resized between two kills, gets its memory', async (context) => {
    const { start, untilRunningAt, pods, statusOf, cgroupMiB } = await setNodeScene(cluster, context, {
      kind: 'StatefulSet',
      memory: '16Mi',
    });
    await eventually('a restart', async () => (await pods()).some((pod) => statusOf(pod)?.restartCount > 0));
    start('--memory=64Mi', '--resize-mode=in-place-or-recreate');
    const mended = await eventually('the addon to hold all that it needs', async () => {
      const pod = await untilRunningAt('64Mi');
      return (await cgroupMiB(pod, 'memory.current')) >= 24 && pod;
    });
    context.expect(await cgroupMiB(mended)).toBe(64);
  });

  test('a pod that is resized in place beyond its node is put back, with no restart', async (context) => {
    const { start, untilRunningAt, statusOf, addon, cgroupMiB } = await setNodeScene(cluster, context, {
      kind: 'DaemonSet',
    });
    const before = await untilRunningAt('64Mi');
    await start('--memory=64Gi', '--resize-mode=in-place-or-recreate').untilLog(
      /^rolled back pod.*Infeasible/,
    );
    const after = await untilRunningAt('64Mi');
    context
      .expect([statusOf(after).containerID, await cgroupMiB(after), (await addon.resources()).limits.memory])
      .toEqual([statusOf(before).containerID, 64, '64Mi']);
  });

  // The kubelet's figure counts the page cache, so only a new pod can show that the size is too small.
  test('a size below the usage of a pod is tried on a new one, and taken back', async (context) => {
    const { start, untilRunningAt, addon } = await setNodeScene(cluster, context);
    await untilRunningAt('64Mi');
    const nanny = start('--memory=16Mi', '--resize-mode=in-place-or-recreate', '--resize-grace-period=20s');
    await nanny.untilLog(/falling back to the template .* below current usage/);
    await nanny.untilLog(/^rolled back .* main was OOM-killed/);
    await untilRunningAt('64Mi');
    context.expect((await addon.resources()).limits.memory).toBe('64Mi');
  });
}

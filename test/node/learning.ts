import { test } from 'vitest';
import { parseQuantity } from '../../src/sizing/quantity.ts';
import { rule } from '../support/objects.ts';
import { publishUsage, serveMetricsApi } from '../support/pod-metrics.ts';
import { WATCHFUL_RULES } from '../support/pod-scene.ts';
import { SIZING_RULE, serveSizings, sizingOf } from '../support/sizings.ts';
import { addonContainer, eventually, setNodeScene } from './scene.ts';

export function learningCases(cluster) {
  test.for([
    ['Deployment', 'recreate'],
    ['StatefulSet', 'recreate'],
    ['DaemonSet', 'recreate'],
    ['Deployment', 'in-place-or-recreate'],
  ])('a %s (%s) grows from 48Mi to a need of 100Mi', async ([kind, mode], context) => {
    const { start, pods, statusOf, cgroupMiB } = await setNodeScene(cluster, context, {
      kind,
      pod: () => ({ containers: [{ ...addonContainer('48Mi'), args: ['100'] }] }),
    });
    const nanny = start('--memory=48Mi', '--max-memory=1Gi', '--learn-memory=up', `--resize-mode=${mode}`);
    const running = await eventually('the addon to hold all that it needs', async () => {
      const [pod, ...others] = await pods();
      return (
        others.length === 0 &&
        pod &&
        statusOf(pod)?.ready &&
        (await cgroupMiB(pod, 'memory.current')) >= 100 &&
        pod
      );
    });
    const steps = nanny.logs(/^resized|^requested/).map(({ changes }) => parseQuantity(changes[0].to));
    context.expect(new Set(steps).size).toBeLessThanOrEqual(3);
    context.expect(await cgroupMiB(running)).toBeLessThan(256);
  });

  test('an observed addon is left alone, goes live, and is resized once', async (context) => {
    await Promise.all([serveSizings(cluster), serveMetricsApi(cluster)]);
    const { start, namespace, addon, untilRunningAt, cgroupMiB } = await setNodeScene(cluster, context, {
      memory: '28Mi',
      rules: [...WATCHFUL_RULES, SIZING_RULE, rule('pods', 'list', 'metrics.k8s.io')],
    });
    const before = await untilRunningAt('28Mi');
    // The node has no metrics-server, so the test passes on what the kernel says.
    await publishUsage(cluster, namespace, {
      memory: `${Math.ceil(await cgroupMiB(before, 'memory.current'))}Mi`,
    });
    const flags = ['--learn-memory=both', '--max-memory=1Gi', '--memory-limit=learn'];
    const observer = start(...flags, '--observe');
    const { wanted } = await eventually('the Sizing', async () =>
      (await sizingOf(cluster, namespace))?.status.values?.find(
        (one) => one.name === 'main limits.memory' && !one.isRightSized,
      ),
    );
    await observer.stop();
    context.expect(await addon.generation()).toBe(1);

    await cluster.call('DELETE', `/apis/metrics.k8s.io/v1beta1/namespaces/${namespace.name}/pods`);
    const nanny = start(...flags);
    context.expect(await cgroupMiB(await untilRunningAt(wanted))).toBe(Number.parseInt(wanted, 10));
    await nanny.untilLog(/has passed its trial/);
    context.expect(nanny.logs(/^resized/)).toHaveLength(1);
  });

  test('a container with a peak at its start ends at a size at which it starts', async (context) => {
    const env = [{ name: 'START_MEBIBYTES', value: '80' }];
    const { start, untilRunningAt, pods, statusOf, cgroupMiB } = await setNodeScene(cluster, context, {
      pod: () => ({ containers: [{ ...addonContainer('48Mi'), env }] }),
    });
    start('--memory=48Mi', '--max-memory=1Gi', '--learn-memory=both');
    const pod = await untilRunningAt('96Mi');
    await eventually(
      'the start to be over',
      async () =>
        (await cgroupMiB(pod, 'memory.peak')) >= 80 && (await cgroupMiB(pod, 'memory.current')) < 40,
    );
    context.expect((await pods()).map((one) => statusOf(one).restartCount)).toEqual([0]);
  });
}

import { test } from 'vitest';
import { parseQuantity } from '../../src/sizing/quantity.ts';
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

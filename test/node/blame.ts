// A size is blamed when it is the cause, and only then.
import { test } from 'vitest';
import { both } from '../support/objects.ts';
import { addonContainer, eventually, setNodeScene } from './scene.ts';

export function blameCases(cluster) {
  test('a webhook that is down undoes no size', async (context) => {
    const { start, untilRunningAt, namespace } = await setNodeScene(cluster, context);
    await untilRunningAt('64Mi');
    const mend = await namespace.breakPodWebhook();
    const nanny = start('--memory=96Mi', '--rollout-timeout=2m');
    await nanny.untilLog(/rollout stands still, .* failed calling webhook/);
    await mend();
    await untilRunningAt('96Mi');
    context.expect(nanny.logs(/rolled back/)).toEqual([]);
  });

  test('too little ephemeral storage is taken back after an eviction', async (context) => {
    const containers = [
      { ...addonContainer('64Mi'), resources: both({ memory: '64Mi', 'ephemeral-storage': '10Mi' }) },
    ];
    const { start, untilRunningAt, addon } = await setNodeScene(cluster, context, {
      pod: () => ({ containers }),
    });
    await untilRunningAt('64Mi');
    // The pod's own /etc/hosts takes more than this.
    await start('--storage=1Ki').untilLog(/^rolled back .* was evicted: .*ephemeral/);
    context.expect((await addon.resources()).limits['ephemeral-storage']).toBe('10Mi');
    await untilRunningAt('64Mi');
  });

  test('a second shrink of a StatefulSet does not hide the first', async (context) => {
    const starving = {
      ...addonContainer('64Mi'),
      args: ['24', '$(MILLICORES)'],
      env: [
        { name: 'MILLICORES', valueFrom: { resourceFieldRef: { resource: 'limits.cpu', divisor: '1m' } } },
      ],
      resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { cpu: '300m', memory: '64Mi' } },
    };
    const { start, untilRunningAt, namespace, pods, statusOf } = await setNodeScene(cluster, context, {
      kind: 'StatefulSet',
      pod: () => ({ containers: [starving] }),
    });
    await untilRunningAt('64Mi');
    const pool = ['a', 'b'].map((letter) => `${namespace.name}-${letter}`);
    const removeNode = () => cluster.call('DELETE', `/api/v1/nodes/${pool.pop()}`);
    for (const name of pool)
      await cluster.call('POST', '/api/v1/nodes', { metadata: { name, labels: { pool: namespace.name } } });
    context.onTestFinished(removeNode);

    const flags = ['--cpu=0', '--extra-cpu=5m', '--cpu-limit=15', `--node-selector=pool=${namespace.name}`];
    const nanny = start(...flags, '--rollout-timeout=90s');
    await eventually('a crash', async () => (await pods()).some((pod) => statusOf(pod)?.restartCount > 0));
    await removeNode();
    await nanny.untilLog(/limits.cpu 150m -> 75m/);
    await nanny.untilLog(/^rolled back .*limits.cpu 75m -> 300m/);
    const mended = async () =>
      (await untilRunningAt('64Mi')).spec.containers[0].resources.limits.cpu === '300m';
    context.expect(await eventually('a pod with its CPU back', mended)).toBe(true);
  });
}

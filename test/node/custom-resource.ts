import { test } from 'vitest';
import { both, rule } from '../support/objects.ts';
import { installCrd, runOperator } from '../support/operator.ts';
import { WATCHFUL_RULES } from '../support/pod-scene.ts';
import { addonContainer, ON_THE_NODE, setNodeScene } from './scene.ts';

export function customResourceCases(cluster) {
  test("an operator's addon is resized through its custom resource, and a fatal size is taken back", async (context) => {
    const rules = [
      ...WATCHFUL_RULES,
      rule('pods/eviction', 'create'),
      rule('caches', 'get patch', 'example.com'),
    ];
    const { namespace, start, untilRunningAt, cgroupMiB } = await setNodeScene(cluster, context, {
      kind: 'StatefulSet',
      rules,
    });
    const create = await installCrd(cluster, 'caches.example.com', 'Cache');
    const cache = await create(namespace, 'shared', { replicas: 1, resources: both({ memory: '64Mi' }) });
    const operator = runOperator(cluster, namespace, cache, ({ resources }) => ({
      labels: { app: 'addon' },
      main: { ...addonContainer('64Mi'), resources },
      pod: ON_THE_NODE,
    }));
    context.onTestFinished(() => operator.stop());
    await untilRunningAt('64Mi');
    const flags = [
      '--target=caches.example.com/shared',
      '--resources-path=spec.resources',
      '--pod-selector=app=addon',
    ];

    await start(...flags, '--memory=16Mi').untilLog(/^rolled back .* main was OOM-killed/);
    context.expect(await cgroupMiB(await untilRunningAt('64Mi'))).toBe(64);
    context.expect((await cache.spec()).resources.limits.memory).toBe('64Mi');
  });
}

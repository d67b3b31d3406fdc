// What users of commit 3729a0b have stored keeps its meaning. test/fixtures/README.md says how it was recorded.
import { expect, test } from 'vitest';
import { ANNOTATION } from '../../src/reconcile/annotation/annotation.ts';
import { agedAnnotation, readFixture } from '../support/fixtures.ts';
import { runNanny } from '../support/nanny.ts';
import { both, PATCH_WORKLOADS, rule } from '../support/objects.ts';
import { setScene, useCluster } from '../support/scene.ts';

const cluster = useCluster();

test.each(readFixture('released/plans.jsonl'))('$file gives the same sizes', async ({ file, plan }) => {
  const { stdout, stderr } = await runNanny([
    'plan',
    `--policy=test/fixtures/released/${file}`,
    '--nodes=1,100,5000',
    '--output=json',
  ]);
  expect(JSON.parse(stdout)).toMatchObject(plan);
  expect(stderr).toBe('');
});

test.each(readFixture('released/annotations.jsonl'))(
  'a stored hold still holds: $flags',
  async ({ flags, annotation }) => {
    const { once, addon } = await setScene(cluster, { rules: [rule('nodes pods', 'list'), PATCH_WORKLOADS] });
    const [{ at }] = Object.values(JSON.parse(annotation).by);
    await addon.annotate(ANNOTATION, agedAnnotation(annotation, at - Date.now()));
    await addon.setResources(both({ cpu: '1m' }), 'helm');
    expect((await once(flags)).logs(/"helm" keeps reverting/)).toHaveLength(1);
    expect(await addon.cpu()).toBe('1m');
  },
);

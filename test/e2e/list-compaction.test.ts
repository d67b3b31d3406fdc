import { expect, test } from 'vitest';
import { node } from '../support/objects.ts';
import { SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ flags: ['--etcd-compaction-interval=1s', '--watch-cache=false'] });

test('a list that outlasts its snapshot goes on from where it was', async () => {
  const { once, addon, proxy, account } = await setScene(cluster, { via: 'api', nodes: 120 });
  proxy.intercept = async ({ url }) => {
    if (!url.includes('continue=')) return false;
    proxy.intercept = undefined;
    await cluster.call('POST', '/api/v1/nodes', node('zz-meanwhile'));
    await until('a compaction', () =>
      cluster.call('GET', url).then(
        () => false,
        ({ status }) => status === 410,
      ),
    );
    return false;
  };
  await once(SIZED_ADDON, '--skip-nodes=not-ready');
  expect(await addon.cpu()).toBe('1310m');
  expect(account.requests('list', 'nodes').map(({ code }) => code)).toEqual([200, 410, 200, 200]);
});

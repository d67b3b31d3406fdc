// The packages that the product is built on do their jobs in the built program. Each tells of its work on a channel of Node's.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startForwardProxy } from '../support/forward-proxy.ts';
import { OWN_PORTS, startNanny } from '../support/nanny.ts';
import { LEAST_RULES, rule } from '../support/objects.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster();
const RULES = [...LEAST_RULES, rule('nodes', 'watch'), rule('events', 'create')];

function startObserved(args, access) {
  const record = scratchFile('');
  const probe = `
    const note = (entry) => require('node:fs').appendFileSync(${JSON.stringify(record)}, JSON.stringify(entry) + '\\n');
    const { subscribe } = require('node:diagnostics_channel');
    subscribe('undici:request:create', ({ request }) => note(['undici', request.method + ' ' + request.path]));
    subscribe('tracing:pino_asJson:end', ({ result }) => note(['pino', JSON.parse(result).msg]));`;
  const env = { NODE_OPTIONS: `--require=${scratchFile(probe, 'probe.cjs')}` };
  const nanny = untilTestEnds(startNanny([...SIZED_ADDON, ...OWN_PORTS, ...args], { ...access, env }));
  const doneBy = (name) =>
    readFileSync(record, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .flatMap(([by, what]) => (by === name ? what : []));
  return Object.assign(nanny, { doneBy });
}

test.each(['api', 'http1'])(
  'undici carries every request and watch, and pino writes every line (%s)',
  async (via) => {
    const { access, proxy, addon } = await setScene(cluster, { rules: RULES, via });
    const nanny = startObserved(['--skip-nodes=not-ready'], access);
    await addon.untilCpu('130m');
    await until('an Event and a watch', () =>
      ['/events', 'watch=true'].every((part) => proxy.requests.some(({ url }) => url.includes(part))),
    );
    await nanny.stop();
    expect(nanny.doneBy('undici')).toEqual(
      expect.arrayContaining(proxy.requests.map(({ method, url }) => `${method} ${url}`)),
    );
    expect(nanny.logs(/^resized/)).toHaveLength(1);
    expect(nanny.doneBy('pino')).toEqual(nanny.logs().map(({ msg }) => msg));
  },
);

test('undici opens the tunnel through a proxy', async () => {
  const { addon, namespace } = await setScene(cluster);
  const { port } = await startForwardProxy(cluster.port);
  const kubeconfig = cluster.kubeconfig(
    undefined,
    { 'proxy-url': `http://127.0.0.1:${port}` },
    namespace.name,
  );
  const nanny = startObserved([`--kubeconfig=${kubeconfig}`]);
  await addon.untilCpu('130m');
  expect(nanny.doneBy('undici')[0]).toBe(`CONNECT 127.0.0.1:${cluster.port}`);
});

import { appendFileSync } from 'node:fs';
import { freePort, scratchDir, scratchFile, startProcess } from './scratch.ts';
import { runTool } from './tools.ts';
import { until } from './wait.ts';

/** A real Prometheus. `backfill` maps each series to its samples, as pairs of Unix seconds and a value. */
export async function startPrometheus({
  backfill = undefined,
  config = {},
  host = '127.0.0.1',
  flags = [],
} = {}) {
  const data = scratchDir();
  if (backfill) {
    const input = scratchFile('');
    for (const [series, samples] of Symbol.iterator in backfill ? backfill : Object.entries(backfill))
      appendFileSync(input, samples.map(([at, value]) => `${series} ${value} ${at}\n`).join(''));
    appendFileSync(input, '# EOF\n');
    await runTool('promtool', [
      'tsdb',
      'create-blocks-from',
      'openmetrics',
      '--max-block-duration=1000h',
      input,
      data,
    ]);
  }
  const port = await freePort();
  const server = startProcess('prometheus', [
    `--config.file=${scratchFile(JSON.stringify(config))}`,
    `--storage.tsdb.path=${data}`,
    `--web.listen-address=${host}:${port}`,
    ...flags,
  ]);
  const url = `http://${host}:${port}`;
  await until(
    () => `Prometheus: ${server.stderr}`,
    () =>
      fetch(`${url}/-/ready`).then(
        ({ ok }) => ok,
        () => false,
      ),
  );
  return { url, port, stop: () => server.stop() };
}

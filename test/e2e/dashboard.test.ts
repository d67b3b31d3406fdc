// Each query of the dashboard, on a real Prometheus that scrapes a real nanny.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { policyFile } from '../support/fixtures.ts';
import { rule } from '../support/objects.ts';
import { publishUsage, serveMetricsApi } from '../support/pod-metrics.ts';
import { setPodScene, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { CPA_RULES } from '../support/replicas.ts';
import { untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchFile } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });

/** No kubelet runs here, so this stands in for its cAdvisor. */
async function serveContainerSeries(namespace) {
  const labels = `{namespace="${namespace}",pod="addon-5f6d8c7b9-q4wzn",container="main"}`;
  const server = createServer((_, response) =>
    response
      .setHeader('content-type', 'text/plain')
      .end(
        `container_memory_working_set_bytes${labels} 5e7\ncontainer_cpu_usage_seconds_total${labels} ${performance.now() / 1e5}\n`,
      ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

test('every query of the dashboard gives something', async () => {
  const rules = [...WATCHFUL_RULES, ...CPA_RULES, rule('pods', 'list', 'metrics.k8s.io')];
  const { start, namespace, addon } = await setPodScene(cluster, { replicas: 1, rules });
  await serveMetricsApi(cluster);
  await addon.annotate('pod-nanny/paused', 'true');
  const learnt = (base) => ({ base, max: '9G', learn: 'up' });
  const target = {
    workload: 'deployment/addon',
    rolloutTimeout: '1s',
    replicas: { nodesPerReplica: 9 },
    containers: { main: { cpu: learnt('1'), memory: learnt('1Gi') } },
  };
  const nanny = start(`--policy=${scratchFile(policyFile([target]))}`);
  const ports = [
    (await nanny.untilLog(/^serving .*\/metrics/)).port,
    await serveContainerSeries(namespace.name),
  ];
  // The same nanny stands in for a second one, and for one in another cluster, whose series must not be mixed in.
  const scrapes = [{}, { job: 'other' }, { job: 'nanny', cluster: 'other' }].map((labels, index) => ({
    job_name: index === 0 ? 'nanny' : `nanny-${index}`,
    scrape_interval: '1s',
    static_configs: [{ targets: ports.map((port) => `127.0.0.1:${port}`), labels }],
  }));
  const prometheus = untilTestEnds(await startPrometheus({ config: { scrape_configs: scrapes } }));

  const orderOf = ({ metric }) => `${metric.cluster ?? ''} ${metric.job} ${metric.target}`;
  const variables = { __rate_interval: '1m' };
  const firstSeries = (text) =>
    until(
      text,
      async () => {
        await publishUsage(cluster, namespace, { memory: '50Mi' });
        const query = text.replace(/\$(\w+)/g, (_, name) => variables[name]);
        const answer = await (
          await fetch(`${prometheus.url}/api/v1/query?${new URLSearchParams({ query })}`)
        ).json();
        expect(answer.error).toBeUndefined();
        return answer.data.result.toSorted((a, b) => orderOf(a).localeCompare(orderOf(b)))[0];
      },
      undefined,
      200,
    );

  const { templating, panels } = JSON.parse(readFileSync('manifests/chart/files/dashboard.json', 'utf8'));
  for (const { name, query } of templating.list.filter(({ type }) => type === 'query')) {
    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
    // A label that no series has, as `cluster` in a store for one cluster, is empty.
    variables[name] = (await firstSeries(series)).metric[label] ?? '';
  }
  expect(variables).toMatchObject({
    target: `${namespace.name}/deployment/addon`,
    namespace: namespace.name,
    name: 'addon',
  });
  for (const { expr, legendFormat } of panels.flatMap((panel) => panel.targets)) {
    const { metric } = await firstSeries(expr);
    expect(
      expr.match(/(pod_nanny|container)_\w+\b(?!\{cluster="\$cluster",(job="\$job"|namespace))/g),
    ).toBeNull();
    for (const [, label] of legendFormat.matchAll(/\{\{(\w+)\}\}/g))
      expect(metric, expr).toHaveProperty(label);
  }
});

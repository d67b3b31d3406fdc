import type { Flags } from '../../config/flags/flags.ts';
import type { Scaler } from '../../config/input/installed.ts';
import { ConfigError } from '../../config/problems.ts';
import type { Api } from '../../kube/api/api.ts';
import { NAMESPACES } from '../../kube/api/calls.ts';
import { isForbidden } from '../../kube/api/errors.ts';
import { type KubeObject, listAll } from '../../kube/collections/list.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { CommandLine } from '../arguments/commands.ts';
import { connect } from '../connect.ts';
import { IN_TROUBLE, type Outcome, say } from '../outcome.ts';
import { findPrometheus } from '../usage/prometheus/client.ts';
import { gridOf, storeOf } from '../usage/prometheus/ranges.ts';
import { spanAskedFor, within } from '../usage/sources.ts';
import { assess } from './assess.ts';
import { readInventory } from './inventory.ts';
import { managersAmong } from './managers.ts';
import { asCsv } from './outputs/csv.ts';
import { asHtml } from './outputs/html.ts';
import { asJson } from './outputs/json.ts';
import { asPatches } from './outputs/patches.ts';
import { asPolicy } from './outputs/policy.ts';
import { asText } from './outputs/text.ts';
import { pastsFromCluster, pastsFromPrometheus } from './pasts.ts';
import { showProgress } from './progress.ts';
import { type ContainerReport, inOrder, isAtRisk, type Scan } from './result.ts';
import { findUsualPrometheus } from './usual-services.ts';

const OUTPUTS: Record<string, (scan: Scan) => string> = {
  text: (scan) => asText(scan, process.stdout.columns || 100),
  json: asJson,
  csv: asCsv,
  html: asHtml,
  policy: (scan) => asPolicy(scan, { asValues: false }),
  values: (scan) => asPolicy(scan, { asValues: true }),
  patches: asPatches,
};

/** A row for each quarter of an hour of a fortnight. Each holds the highest use in it, so no peak is lost. */
const MOST_ROWS = 1344;

/** Says what each container needs. It only reads. */
export async function scanCommand({ flags }: CommandLine, version: string): Promise<Outcome> {
  const span = spanAskedFor(flags);
  const { api, server, namespace: own } = await connect(flags, version);
  const namespaces = flags['all-namespaces'] ? await allNamespaces(api) : [own];
  const { source, readPasts } = await chooseSource(api, flags, version, span);
  say(`the history is from ${source}`);

  const [reports, scalers, unreadable]: [ContainerReport[], Scaler[], Scan['unreadable']] = [[], [], []];
  for (const [index, namespace] of namespaces.entries()) {
    showProgress(index / namespaces.length, namespace);
    const inventory = await readInventory(api, namespace, flags.selector ?? '').catch((error) => {
      if (!isForbidden(error)) throw error;
      unreadable.push({ namespace, problem: error.message });
    });
    scalers.push(...(inventory?.scalers ?? []));
    if (!inventory?.workloads.length) continue;
    const pastOf = await readPasts(namespace, inventory.workloads).finally(showProgress);
    for (const workload of inventory.workloads)
      for (const container of workload.containers)
        reports.push(assess({ workload, container, past: pastOf(workload, container.name), span }));
  }
  showProgress();
  for (const { namespace, problem } of unreadable)
    say(`warning: the namespace ${namespace} is left out: ${problem}`);
  if (unreadable.length === namespaces.length) return { status: 1 };

  const managerOf = await managersAmong(api, scalers);
  const containers = inOrder(reports.map((report) => ({ ...report, managedBy: managerOf(report) })));
  const text = OUTPUTS[flags.output ?? 'text']?.({ server, source, containers, unreadable });
  return { text, status: flags.fail && containers.some(isAtRisk) ? IN_TROUBLE : 0 };
}

async function allNamespaces(api: Api): Promise<string[]> {
  const names: string[] = [];
  await listAll<KubeObject>(api, { type: NAMESPACES, metadataOnly: true }, ({ metadata }) =>
    names.push(metadata?.name ?? ''),
  ).catch((error) => {
    if (isForbidden(error)) error.message += ', or scan one namespace with --namespace';
    throw error;
  });
  return names;
}

async function chooseSource(
  api: Api,
  flags: Flags,
  version: string,
  { from, to }: { from: number; to: number },
) {
  const [place] = flags.prometheus;
  if (!place && (flags['prometheus-token-file'] || flags['prometheus-ca-file']))
    throw new ConfigError('--prometheus: is required beside a token or a CA; give its URL');
  const prometheus = place
    ? await findPrometheus(place, flags, version)
    : await findUsualPrometheus(api, flags);
  if (!prometheus) {
    const told = new Set<string>();
    const warnOnce = (problem: string) =>
      told.has(problem) || (told.add(problem) && say(`warning: ${problem}`));
    return {
      source:
        "what nannies have learnt, the pods' OOM kills and one sample of the metrics API, since no Prometheus was found. One sample is no ground for shrinking, so give --prometheus to see waste",
      readPasts: pastsFromCluster(api, warnOnce),
    };
  }
  const stepMs = MINUTE_MS * Math.max(1, Math.ceil((to - from) / MINUTE_MS / MOST_ROWS));
  const read = await pastsFromPrometheus(storeOf(prometheus, gridOf(from, to, stepMs), flags)).catch(
    within(prometheus.name),
  );
  return {
    source: prometheus.name,
    readPasts: ((...args) => read(...args).catch(within(prometheus.name))) as typeof read,
  };
}

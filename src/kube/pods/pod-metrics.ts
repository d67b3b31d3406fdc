import type { PodMetric } from '@kubernetes/client-node';
import type { Sample, UsageView } from '../../planner/model/observation.ts';
import { parseQuantity } from '../../sizing/quantity.ts';
import { messageOf } from '../../util/errors.ts';
import { timeOf } from '../../util/time.ts';
import type { Api } from '../api/api.ts';
import { POD_METRICS } from '../api/calls.ts';
import { ApiError } from '../api/errors.ts';
import { type Collection, listAll } from '../collections/list.ts';

/** A metrics-server that is starving may hang, and must not hold up its own rescue. */
const PATIENCE_MS = 5000;

const PROBLEMS: Record<number, string> = {
  404: 'the cluster serves no metrics.k8s.io; install metrics-server',
  503: 'metrics.k8s.io is unavailable',
};

/** What these containers of some pods use. It never throws, since a poll goes on without. */
export async function readUsage(
  api: Api,
  pods: Collection,
  containers: readonly string[],
): Promise<UsageView> {
  const samples: Sample[] = [];
  const visit = ({ metadata, timestamp, containers: measured }: PodMetric) => {
    for (const { name, usage } of (measured ?? []).filter(({ name }) => containers.includes(name))) {
      for (const resource of ['cpu', 'memory'] as const) {
        const amount = parseQuantity(String(usage?.[resource]));
        if (amount !== undefined && amount >= 0n)
          samples.push({ pod: metadata.name, container: name, resource, at: timeOf(timestamp), amount });
      }
    }
  };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    await listAll(api, { ...pods, type: POD_METRICS }, visit, { signal });
    return { samples };
  } catch (error) {
    const known = signal.aborted
      ? 'metrics.k8s.io does not answer'
      : error instanceof ApiError && PROBLEMS[error.code];
    return { samples: [], problem: known || messageOf(error) };
  }
}

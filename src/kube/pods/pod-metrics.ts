import type { PodMetric } from '@kubernetes/client-node';
import type { Sample, UsageView } from '../../planner/model/observation.ts';
import { parseQuantity } from '../../sizing/quantity.ts';
import { messageOf } from '../../util/errors.ts';
import { timeOf } from '../../util/time.ts';
import type { Api } from '../api/api.ts';
import { POD_METRICS } from '../api/calls.ts';
import { ApiError } from '../api/errors.ts';
import { type Collection, listAll } from '../collections/list.ts';

/** A metrics-server that is starving may hang. */
const PATIENCE_MS = 5000;

const PROBLEMS: Record<number, string> = {
  404: 'the cluster serves no metrics.k8s.io; install metrics-server',
  503: 'metrics.k8s.io is unavailable',
};

/** Visits the metrics of some pods, and returns why it could not. It never throws. */
export async function visitPodMetrics(
  api: Api,
  pods: Omit<Collection, 'type'>,
  visit: (metric: PodMetric) => void,
): Promise<Pick<UsageView, 'problem' | 'isAbsent'>> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    await listAll(api, { ...pods, type: POD_METRICS }, visit, { signal });
    return {};
  } catch (error) {
    const code = error instanceof ApiError ? error.code : 0;
    const known = signal.aborted ? 'metrics.k8s.io does not answer' : PROBLEMS[code];
    return { problem: known ?? messageOf(error), isAbsent: code === 404 };
  }
}

export function samplesOf({ metadata, timestamp, containers }: PodMetric): Sample[] {
  return (containers ?? []).flatMap(({ name, usage }) =>
    (['cpu', 'memory'] as const).flatMap((resource) => {
      const amount = parseQuantity(String(usage?.[resource]));
      return amount !== undefined && amount >= 0n
        ? [{ pod: metadata.name, container: name, resource, at: timeOf(timestamp), amount }]
        : [];
    }),
  );
}

// A Sizing and its workload cannot be written in one request. So a resize is first stored as pending, and whoever
// reads the Sizing tells by the workload whether that resize was made.
import type { Api } from '../../kube/api/api.ts';
import { readSizing, type Sizing } from '../../kube/sizings/sizings.ts';
import type { Workload } from '../../kube/workloads/workload.ts';
import { fingerprintOf } from '../../planner/history/fingerprint.ts';
import type { History } from '../../planner/history/history.ts';
import { REPLICAS, type Resources, slotKey } from '../../sizing/resources.ts';
import { parseAnnotation } from '../annotation/annotation.ts';

/** An autoscaler's change of the replicas must not pass for the resize. */
export const fingerprintOfSizes = (resources: Resources): string =>
  fingerprintOf(
    [...resources].flatMap(([key, value]) => (key === slotKey(REPLICAS) ? [] : `${key}=${value}`)),
  );

/** The text of the history that holds for a workload with these resources. */
export function historyTextOf(sizing: Sizing | undefined, resources: Resources): string | undefined {
  const { history, pending } = sizing?.status ?? {};
  return pending && pending.from !== fingerprintOfSizes(resources) ? pending.history : history;
}

/** The history in the workload's Sizing, if it has one that may be read. */
export async function findHistory(
  api: Api,
  { ref, resources }: Workload,
  now: number,
): Promise<History | undefined> {
  const text = historyTextOf((await readSizing(api, ref)).sizing, resources);
  return text ? parseAnnotation(text, now).history : undefined;
}

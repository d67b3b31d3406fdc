// Which containers a nanny or another scaler manages already.
import type { Scaler } from '../../config/input/installed.ts';
import type { Api } from '../../kube/api/api.ts';
import { ANY_CONTAINER } from '../../sizing/containers.ts';
import { scalesReplicas } from '../../sizing/policy.ts';
import { slotsIn, workloadId } from '../../sizing/resources.ts';
import { configMapsIn } from '../import/import-sources.ts';
import { readScaler } from '../import/read-scaler.ts';
import type { ContainerReport } from './result.ts';

/** Returns what names the manager of a container, if it has one. */
export async function managersAmong(
  api: Api,
  scalers: readonly Scaler[],
): Promise<(report: ContainerReport) => string | undefined> {
  const managers = new Map<string, string>();
  for (const scaler of scalers) {
    // One whose configuration cannot be read may still show in the history that it stores.
    const read = await readScaler(scaler, configMapsIn(api), { inCluster: true }).catch(() => undefined);
    for (const target of read?.policy.targets.filter((one) => !scalesReplicas(one)) ?? [])
      for (const { container } of target.rules)
        managers.set(
          `${workloadId(target.workload)} ${container}`,
          `${scaler.tool} in ${scaler.namespace}/${scaler.owner}`,
        );
  }
  return ({ workload: { ref, members, history }, container: { name } }) => {
    const isInHistory =
      history.revisions.some(({ size }) => slotsIn(size).some(({ container }) => container === name)) ||
      history.learnt.keys().some((key) => key.startsWith(`${name} `));
    const named = [ref, ...members]
      .flatMap((one) =>
        [name, ANY_CONTAINER].map((container) => managers.get(`${workloadId(one)} ${container}`)),
      )
      .find(Boolean);
    return named ?? (isInHistory ? 'a pod-nanny' : undefined);
  };
}

import { nearest } from '../config/problems.ts';
import type { Api } from '../kube/api.ts';
import { workloadType } from '../kube/calls.ts';
import { isAbsent } from '../kube/errors.ts';
import { listSomeNames } from '../kube/list.ts';
import type { Workload, WorkloadClient } from '../kube/workload.ts';
import type { Target } from '../sizing/policy.ts';

/** Reads a target's workload. If it or a container is not there, the error says what is. */
export async function readWorkload(
  api: Api,
  client: WorkloadClient,
  { workload: ref, rules }: Target,
): Promise<Workload> {
  const workload = await client.read().catch(async (error) => {
    if (!isAbsent(error)) throw error;
    const type = workloadType(ref.kind);
    const names = await listSomeNames(api, type, ref.namespace).catch(() => undefined);
    const others = names ? `; ${whatExists(type.plural, ref.name, names)}` : '';
    throw new Error(
      `${ref.kind} ${ref.name} does not exist in the namespace ${ref.namespace}, so the nanny waits for it${others}`,
    );
  });

  const missing = rules.find(({ container }) => !workload.containers.has(container))?.container;
  if (missing)
    throw new Error(
      `there is no container named ${missing}; ${whatExists('containers', missing, [...workload.containers.keys()])}`,
    );
  return workload;
}

function whatExists(plural: string, wanted: string, names: string[]): string {
  if (names.length === 0) return `there are no ${plural}`;
  const near = nearest(wanted, names);
  return `the ${plural} are ${names.join(', ')}${near ? ` (did you mean ${near}?)` : ''}`;
}

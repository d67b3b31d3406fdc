// Finds out what is managed: from the command line, or from a nanny that is installed in the cluster.
import type { Flags } from '../config/flags/flags.ts';
import { type Scaler, scalersIn } from '../config/input/installed.ts';
import type { ManifestObject } from '../config/input/manifests.ts';
import { ConfigError } from '../config/problems.ts';
import { targetName } from '../config/values/names.ts';
import type { Api } from '../kube/api/api.ts';
import { workloadType } from '../kube/api/calls.ts';
import { undefinedIfForbidden } from '../kube/api/errors.ts';
import { listAll } from '../kube/collections/list.ts';
import { placedIn } from '../kube/custom/known-kinds.ts';
import type { Workload } from '../kube/workloads/workload.ts';
import { clientFor } from '../kube/workloads/workload-client.ts';
import type { Policy } from '../sizing/policy.ts';
import { workloadId } from '../sizing/resources.ts';
import { namesPolicy } from './arguments/command-problems.ts';
import type { CommandLine } from './arguments/commands.ts';
import { type Connected, connect, connectWithSource } from './connect.ts';
import { configMapsIn } from './import/import-sources.ts';
import { readScaler } from './import/read-scaler.ts';

export interface Managed extends Connected {
  policy: Policy;
  nannyFlags: Flags;
  /** The workload that runs the nanny, if the policy was read from one. */
  nanny?: Workload;
}

export async function findManaged(line: CommandLine, version: string): Promise<Managed> {
  if (namesPolicy(line.flags)) {
    const { source, ...connected } = await connectWithSource(line, version);
    const { policy, error } = await source.reload();
    if (!policy) throw error;
    return { ...connected, policy, nannyFlags: line.flags };
  }
  const connected = await connect(line.flags, version);
  const { api } = connected;
  const [operand] = line.operands;
  // The nanny is most likely beside the target that was asked about.
  const namespace =
    line.flags.namespace ??
    (operand ? targetName.parse(operand).namespace : undefined) ??
    connected.namespace;
  const ref = placedIn(line.flags.from ?? (await onlyNannyIn(api, namespace)), namespace);
  const nanny = await (await clientFor(api, ref)).read();
  const installed = await readInstalled(api, nanny);
  if (!installed)
    throw new ConfigError(
      `--from: no container of ${workloadId(ref)} runs the nanny; name the workload that does`,
    );
  return { ...connected, ...installed, nanny };
}

/** What the nannies in a workload's pods manage, if it has any. */
export async function readInstalled(api: Api, { ref, object }: Workload) {
  const read = await Promise.all(
    scalersIn({ ...object, metadata: { ...ref } }).map((scaler) =>
      readScaler(scaler, configMapsIn(api), { inCluster: true }),
    ),
  );
  return (
    read[0] && {
      policy: { targets: read.flatMap(({ policy }) => policy.targets) },
      nannyFlags: read[0].flags,
    }
  );
}

async function onlyNannyIn(api: Api, namespace: string) {
  const scalers: Scaler[] = [];
  const list = (kind: 'Deployment' | 'StatefulSet' | 'DaemonSet') =>
    listAll<ManifestObject>(api, { type: workloadType(kind), namespace }, (object) =>
      scalers.push(...scalersIn({ ...object, kind })),
    );
  await list('Deployment');
  for (const kind of ['StatefulSet', 'DaemonSet'] as const) await list(kind).catch(undefinedIfForbidden);
  // The Go tools have the same commands, and may still be there.
  const ours = scalers.filter(({ container: { image, command, args } }) =>
    /pod-nanny|-policy\b/.test(`${image} ${command} ${args}`),
  );
  const owners = [...new Set((ours.length > 0 ? ours : scalers).map(({ owner }) => owner))];
  if (owners[0] && owners.length === 1) return targetName.parse(owners[0]);
  throw new ConfigError(
    owners.length > 1
      ? `the namespace ${namespace} has several nannies; choose with --from=${owners.join(' or --from=')}`
      : `no nanny was found in the namespace ${namespace}; give its --namespace, or --from, --policy or its own flags`,
  );
}

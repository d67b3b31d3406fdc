// The workloads of one namespace as they are now, with what their pods and the nanny's history tell of them.
import type { V1Pod } from '@kubernetes/client-node';
import { type Scaler, scalersIn } from '../../config/input/installed.ts';
import type { Api } from '../../kube/api/api.ts';
import { PODS, type ResourceType, workloadType } from '../../kube/api/calls.ts';
import { undefinedIfForbidden } from '../../kube/api/errors.ts';
import { listAll } from '../../kube/collections/list.ts';
import { matcherOf } from '../../kube/collections/requirement.ts';
import { typeOfOwner } from '../../kube/custom/discovery.ts';
import { oomKillsOf } from '../../kube/pods/pod-health.ts';
import { controllerOf, operatorOf } from '../../kube/pods/pods.ts';
import { sizingNameOf } from '../../kube/sizings/calls.ts';
import { servesSizings, visitSizings } from '../../kube/sizings/sizings.ts';
import { autoscalersOf, listAutoscalers } from '../../kube/workloads/autoscalers.ts';
import { type ContainerList, containersOf, layoutOf, resourcesOf } from '../../kube/workloads/containers.ts';
import { seemsOwned } from '../../kube/workloads/ownership.ts';
import { rolloutOf } from '../../kube/workloads/rollout.ts';
import { describeWorkload, type WorkloadObject } from '../../kube/workloads/workload.ts';
import { type History, merge } from '../../planner/history/history.ts';
import { parseAnnotation } from '../../reconcile/annotation/annotation.ts';
import { historyTextOf } from '../../reconcile/store/sizing-history.ts';
import type { Quantity } from '../../sizing/quantity.ts';
import { type Resources, slotKey, type WorkloadRef, workloadId } from '../../sizing/resources.ts';
import { annotationOf } from '../stored-workload.ts';

const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;

export interface ScannedContainer {
  name: string;
  list: ContainerList;
  /** An init container that is no sidecar. */
  runsOnce: boolean;
  /** How many pods have it. */
  pods: number;
  /** The last OOM kill that each of its pods shows. */
  kills: { at: number; limit: Quantity | undefined }[];
}

export interface ScannedWorkload {
  /** That of its custom resource, if an operator owns it. */
  ref: WorkloadRef;
  type: ResourceType;
  /** The workloads that have its pods. An operator may make several, as for shards. */
  members: WorkloadRef[];
  podNames: Set<string>;
  containers: ScannedContainer[];
  resources: Resources;
  history: History;
  /** The names of the HorizontalPodAutoscalers that scale it, and the resources whose requests they divide by. */
  autoscalers: { name: string; resources: string[] }[];
  /** Whether it runs a nanny or another scaler. */
  isScaler: boolean;
}

export async function readInventory(api: Api, namespace: string, selector: string) {
  const matches = matcherOf(selector);
  const [found, scalers] = [new Map<string, ScannedWorkload>(), [] as Scaler[]];
  for (const kind of KINDS) {
    const objects: WorkloadObject[] = [];
    await listAll<WorkloadObject>(api, { type: workloadType(kind), namespace }, (object) =>
      objects.push(object),
    );
    for (const object of objects) {
      // A scaler that the selector leaves out may still manage a workload that it takes in.
      const own = scalersIn({ ...object, kind });
      scalers.push(...own);
      if (!matches(object.metadata?.labels)) continue;
      const workload = await scanned(
        api,
        { kind, namespace, name: object.metadata?.name ?? '' },
        object,
        own.length > 0,
      );
      const earlier = found.get(workloadId(workload.ref));
      found.set(workloadId(workload.ref), earlier ? joined(earlier, workload) : workload);
    }
  }
  const workloads = [...found.values()];
  if (workloads.length > 0)
    await Promise.all([
      addPods(api, namespace, workloads),
      addAutoscalers(api, namespace, workloads),
      addSizings(api, namespace, workloads),
    ]);
  return { workloads, scalers };
}

async function scanned(
  api: Api,
  member: WorkloadRef,
  object: WorkloadObject,
  isScaler: boolean,
): Promise<ScannedWorkload> {
  const workload = describeWorkload(member, object);
  const operator = operatorOf(object);
  const type = operator ? await typeOfOwner(api, operator) : workloadType(member.kind);
  const { desired: pods } = rolloutOf(workload);
  const { alone } = layoutOf(object.spec?.template.spec);
  return {
    ref: operator ? { ...member, kind: `${type.plural}.${type.group}`, name: operator.name } : member,
    type,
    members: [member],
    podNames: new Set(),
    containers: [...workload.containers].map(([name, list]) => ({
      name,
      list,
      runsOnce: alone.includes(name),
      pods,
      kills: [],
    })),
    resources: workload.resources,
    history: annotationOf(workload).history,
    autoscalers: [],
    isScaler,
  };
}

/** Workloads of one resource that have a container in common are taken for shards, whose pods add up. */
function joined(one: ScannedWorkload, other: ScannedWorkload): ScannedWorkload {
  const podsIn = ({ containers }: ScannedWorkload, name: string) =>
    containers.find((container) => container.name === name)?.pods ?? 0;
  const byName = new Map([...one.containers, ...other.containers].map((own) => [own.name, own]));
  return {
    ...one,
    members: [...one.members, ...other.members],
    containers: [...byName].map(([name, own]) => ({ ...own, pods: podsIn(one, name) + podsIn(other, name) })),
    resources: new Map([...other.resources, ...one.resources]),
  };
}

async function addPods(api: Api, namespace: string, workloads: readonly ScannedWorkload[]): Promise<void> {
  await listAll<V1Pod>(api, { type: PODS, namespace }, (pod) => {
    const owner = controllerOf(pod);
    const workload =
      owner && workloads.find(({ members }) => members.some((member) => seemsOwned({ owner }, member)));
    if (!workload) return;
    workload.podNames.add(pod.metadata?.name ?? '');
    const statuses = [...(pod.status?.containerStatuses ?? []), ...(pod.status?.initContainerStatuses ?? [])];
    for (const { container, at } of statuses.flatMap(oomKillsOf)) {
      const limit = resourcesOf(containersOf(pod.spec)).get(
        slotKey({ container, field: 'limits', resource: 'memory' }),
      );
      workload.containers.find(({ name }) => name === container)?.kills.push({ at, limit });
    }
  }).catch(undefinedIfForbidden);
}

async function addSizings(api: Api, namespace: string, workloads: readonly ScannedWorkload[]): Promise<void> {
  if (!(await servesSizings(api))) return;
  const byName = new Map(workloads.map((workload) => [sizingNameOf(workload.ref), workload]));
  await visitSizings(api, namespace, (sizing) => {
    const workload = byName.get(sizing.metadata.name ?? '');
    const text = workload && historyTextOf(sizing, workload.resources);
    if (text)
      workload.history = merge(workload.history, parseAnnotation(text, Number.POSITIVE_INFINITY).history);
  }).catch(undefinedIfForbidden);
}

async function addAutoscalers(
  api: Api,
  namespace: string,
  workloads: readonly ScannedWorkload[],
): Promise<void> {
  const all = (await listAutoscalers(api, namespace).catch(undefinedIfForbidden)) ?? [];
  for (const workload of workloads)
    workload.autoscalers = workload.members
      .flatMap((member) => autoscalersOf(api, all, member))
      .map(({ name, utilizations }) => ({ name, resources: utilizations.map(({ resource }) => resource) }));
}

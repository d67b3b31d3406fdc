// What the containers of one namespace have used, and when they were killed or started, from cAdvisor and kube-state-metrics.
import { RANDOM } from '../../../kube/workloads/pod-names.ts';
import { DAY_MS, MINUTE_MS } from '../../../util/time.ts';
import { emptyColumn, gridOf, type Labels, readRange, type Store, timeAt } from './ranges.ts';

/** Some pods that have one owner, or whose names differ only in their random end. */
export interface PodGroup {
  cluster: string;
  container: string;
  /** The last in the chain of owners that the store knows, and the first. Both are absent if it has no series of owners. */
  owners: { kind: string; name: string }[];
  /** A name of the shape that these pods have. */
  podName: string;
}

/** One container of one workload. Each row has the highest of its pods, and never the sum, since a pod and its successor overlap. */
export interface Track {
  memory: Float64Array;
  cpu: Float64Array;
  /** By row, the limit at which it was OOM-killed, or 0 if it had none. */
  kills: Map<number, number>;
  starts: Set<number>;
}

export interface TrackQuestion {
  namespace: string;
  /** If only one is of interest. */
  container?: string | undefined;
  /** About how many tracks there will be. */
  expected: number;
  /** The track that some pods belong to, if any. */
  keyOf(group: PodGroup): string | undefined;
}

export async function readTracks(store: Store, question: TrackQuestion): Promise<Map<string, Track>> {
  const replicaSets = await readReplicaSetOwners(store, question.namespace);
  const tracks = new Map<string, Track>();
  const read = (query: string, expected: number, take: (track: Track, row: number, value: number) => void) =>
    readRange(
      store,
      byOwner(store, question.namespace, query),
      (labels) => {
        const key = question.keyOf(groupOf(labels, labels[store.cluster] ?? '', replicaSets));
        if (key === undefined) return undefined;
        const track = tracks.get(key) ?? {
          memory: emptyColumn(store.grid),
          cpu: emptyColumn(store.grid),
          kills: new Map(),
          starts: new Set(),
        };
        tracks.set(key, track);
        return (row, value) => take(track, row, value);
      },
      expected,
    );

  const queries = queriesFor(store, question);
  let firstRow = Number.POSITIVE_INFINITY;
  for (const resource of ['memory', 'cpu'] as const) {
    await read(queries[resource], question.expected, ({ [resource]: column }, row, value) => {
      if (!((column[row] ?? 0) >= value)) column[row] = value;
      if (row < firstRow) firstRow = row;
    });
  }
  await read(queries.kills, 1, ({ kills }, row, limit) =>
    kills.set(row, Math.max(limit, kills.get(row) ?? 0)),
  );
  // Where the store's data begins, every container seems to start.
  await read(queries.starts, 1, ({ starts }, row) => row > firstRow + 1 && starts.add(row));
  return tracks;
}

function queriesFor({ grid, cluster, matching }: Store, { namespace, container }: TrackQuestion) {
  const step = `${grid.stepMs / 1000}s`;
  const own = [
    `namespace="${namespace}"`,
    container ? `container="${container}"` : 'container!="",container!="POD"',
  ];
  const labels = `${cluster},pod,container`;
  const highest = (series: string, range = `[${step}]`) =>
    `max by (${labels}) (max_over_time(${series}${range}))`;
  const before = `[${(grid.stepMs + 10 * MINUTE_MS) / 1000}s] offset ${step}`;

  const memory = `container_memory_working_set_bytes${matching(...own)}`;
  const restarts = `kube_pod_container_status_restarts_total${matching(...own)}`;
  const reason = `kube_pod_container_status_last_terminated_reason${matching(...own, 'reason="OOMKilled"')}`;
  const limit = highest(`kube_pod_container_resource_limits${matching(...own, 'resource="memory"')}`);
  const restarted = `(${highest(restarts)} > ${highest(restarts, before)})`;
  // The reason stays for as long as the pod lives, so a kill is a restart with that reason, or its first sight.
  const killed = `((${highest(reason)} > 0) and (${restarted} or (${highest(reason)} unless ${highest(reason, before)} > 0)))`;
  return {
    memory: highest(memory),
    cpu: `max by (${labels}) (rate(container_cpu_usage_seconds_total${matching(...own)}[${Math.max(grid.stepMs / 1000, 300)}s]))`,
    kills: `(${limit} and ${killed}) or 0 * ${killed}`,
    starts: `${restarted} or (${highest(memory)} unless ${highest(memory, before)})`,
  };
}

/** The server joins pods to their owners, so that a DaemonSet of 5,000 pods is one series in the answer. */
function byOwner({ grid, cluster, matching }: Store, namespace: string, query: string): string {
  const ofPod = `${cluster},pod`;
  const series = `kube_pod_owner${matching(`namespace="${namespace}"`, 'owner_is_controller!="false"')}`;
  const seen = `max_over_time(${series}[${(grid.stepMs + 5 * MINUTE_MS) / 1000}s])`;
  const owners = `topk by (${ofPod}) (1, group by (${ofPod},owner_kind,owner_name) (${seen}))`;
  const owned = `(${query}) * on (${ofPod}) group_left (owner_kind,owner_name) ${owners}`;
  const named = `label_replace((${query}) unless on (${ofPod}) ${owners}, "pod_like", "$1", "pod", "(.*)")`;
  const alike = `label_replace(${named}, "pod_like", "\${1}bbbbb", "pod", "(.*-|.{58})${RANDOM}{5}")`;
  return `max by (${cluster},container,owner_kind,owner_name,pod_like) ((${owned}) or ${alike})`;
}

type ReplicaSetOwners = ReadonlyMap<string, PodGroup['owners'][number]>;

async function readReplicaSetOwners(store: Store, namespace: string): Promise<ReplicaSetOwners> {
  const { grid, cluster, matching } = store;
  const daily = { ...store, grid: gridOf(grid.from, timeAt(grid, grid.rows - 1), DAY_MS) };
  const series = `kube_replicaset_owner${matching(`namespace="${namespace}"`, 'owner_kind!~"|<none>"')}`;
  const owners = new Map<string, PodGroup['owners'][number]>();
  await readRange(
    daily,
    `group by (${cluster},replicaset,owner_kind,owner_name) (last_over_time(${series}[1d]))`,
    (labels) => {
      const {
        [cluster]: clusterName = '',
        replicaset,
        owner_kind: kind = '',
        owner_name: name = '',
      } = labels;
      owners.set(`${clusterName} ${replicaset}`, { kind, name });
      return undefined;
    },
  );
  return owners;
}

function groupOf(labels: Labels, cluster: string, replicaSets: ReplicaSetOwners): PodGroup {
  const { container = '', owner_kind: kind, owner_name: name, pod_like: podName = '' } = labels;
  if (!kind || !name) return { cluster, container, owners: [], podName };
  const above = kind === 'ReplicaSet' ? replicaSets.get(`${cluster} ${name}`) : undefined;
  const ending = kind === 'StatefulSet' ? '0' : 'bbbbb';
  return {
    cluster,
    container,
    owners: [...(above ? [above] : []), { kind, name }],
    podName: `${name}-${ending}`,
  };
}

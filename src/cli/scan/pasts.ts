// What is known of each container's past: from Prometheus, or else from what a nanny has learnt and from one sample.
import { ConfigError } from '../../config/problems.ts';
import type { Api } from '../../kube/api/api.ts';
import { samplesOf, visitPodMetrics } from '../../kube/pods/pod-metrics.ts';
import type { Sample } from '../../planner/model/observation.ts';
import { ALL_NODES } from '../../sizing/policy.ts';
import { readCounts } from '../usage/prometheus/counts.ts';
import { belongsTo, countsOf, rowsOf } from '../usage/prometheus/histories.ts';
import type { Store } from '../usage/prometheus/ranges.ts';
import { type PodGroup, readTracks } from '../usage/prometheus/tracks.ts';
import type { Row } from '../usage/rows.ts';
import type { ScannedWorkload } from './inventory.ts';

export type Past = { rows: readonly Row[] } | { samples: readonly Sample[] };

/** Reads one namespace, and returns what gives the past of each of its containers. */
export type PastReader = (
  namespace: string,
  workloads: readonly ScannedWorkload[],
) => Promise<(workload: ScannedWorkload, container: string) => Past>;

export async function pastsFromPrometheus(store: Store): Promise<PastReader> {
  const counts = await readCounts(store, ['nodes'], ALL_NODES);
  const clusters = new Set([...counts.keys()].filter(Boolean));
  const checkOneCluster = () => {
    if (clusters.size > 1)
      throw new ConfigError(
        `holds the clusters ${[...clusters].join(', ')}; name the one that you are scanning with --series-label=${store.cluster}=NAME`,
      );
  };
  checkOneCluster();
  return async (namespace, workloads) => {
    // Of two workloads that a pod's name would fit, the one with the longer name is the likelier.
    const members = workloads
      .flatMap((workload, index) =>
        workload.members.map((member) => ({ index, name: member.name, owns: belongsTo(member, []) })),
      )
      .sort((a, b) => b.name.length - a.name.length);
    const keyOf = (group: PodGroup) => {
      if (group.cluster) clusters.add(group.cluster);
      const member = members.find(
        ({ name, owns }) => group.podName.startsWith(name.slice(0, 50)) && owns(group),
      );
      return member && `${member.index} ${group.container}`;
    };
    const expected = workloads.reduce((sum, { containers }) => sum + containers.length, 0);
    const tracks = await readTracks(store, { namespace, expected, keyOf });
    checkOneCluster();
    const columns = countsOf(counts, [...clusters][0] ?? '', 1);
    return (workload, container) => {
      const track = tracks.get(`${workloads.indexOf(workload)} ${container}`);
      return { rows: track ? rowsOf(store.grid, track, columns) : [] };
    };
  };
}

export const pastsFromCluster =
  (api: Api, warn: (problem: string) => void): PastReader =>
  async (namespace) => {
    const samples: Sample[] = [];
    const { problem } = await visitPodMetrics(api, { namespace }, (metric) =>
      samples.push(...samplesOf(metric)),
    );
    if (problem) warn(problem);
    return ({ podNames }, container) => ({
      samples: samples.filter((one) => one.container === container && podNames.has(one.pod)),
    });
  };

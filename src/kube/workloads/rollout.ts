import type { V1DaemonSet, V1Deployment, V1ReplicaSet, V1StatefulSet } from '@kubernetes/client-node';
import type { Rollout } from '../../planner/observation.ts';
import type { Workload } from './workload.ts';

type IntOrPercent = number | string | undefined;

/** The four kinds of workload tell of their rollouts in different words. */
export function rolloutOf({ ref, object }: Workload): Rollout {
  const observedGeneration = object.status?.observedGeneration;
  const failure = object.status?.conditions?.find(
    ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
  );
  const common = {
    controlled: observedGeneration !== undefined,
    observed: (observedGeneration ?? 0) >= (object.metadata?.generation ?? 0),
    creationFailure: failure && (failure.message ?? 'ReplicaFailure').slice(0, 300),
  };
  if (ref.kind === 'DaemonSet') {
    const { spec, status } = object as V1DaemonSet;
    const desired = status?.desiredNumberScheduled ?? 0;
    const { type, rollingUpdate } = spec?.updateStrategy ?? {};
    return {
      ...common,
      desired,
      toUpdate: desired,
      total: status?.currentNumberScheduled ?? 0,
      updated: status?.updatedNumberScheduled ?? 0,
      ready: status?.numberReady ?? 0,
      moves: type !== 'OnDelete',
      stopsFirst: scaled(rollingUpdate?.maxSurge, desired) === 0,
    };
  }

  const { spec, status } = object as V1Deployment & V1StatefulSet & V1ReplicaSet;
  const desired = spec?.replicas ?? 1;
  const counts = {
    desired,
    toUpdate: desired,
    total: status?.replicas ?? 0,
    updated: status?.updatedReplicas ?? 0,
    ready: status?.readyReplicas ?? 0,
  };
  if (ref.kind === 'Deployment') {
    const { type, rollingUpdate } = spec?.strategy ?? {};
    const surgesFirst =
      Math.floor(scaled(rollingUpdate?.maxUnavailable, desired)) === 0 &&
      scaled(rollingUpdate?.maxSurge, desired) > 0;
    return { ...common, ...counts, moves: !spec?.paused, stopsFirst: type === 'Recreate' || !surgesFirst };
  }
  const toUpdate = Math.max(0, desired - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0));
  const moves = ref.kind === 'StatefulSet' && spec?.updateStrategy?.type !== 'OnDelete' && toUpdate > 0;
  return { ...common, ...counts, toUpdate, moves, stopsFirst: true };
}

const scaled = (value: IntOrPercent, of: number): number =>
  typeof value === 'string' ? (Number.parseFloat(value) * of) / 100 : (value ?? 0);

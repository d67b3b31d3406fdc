import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { inParallel } from './wait.ts';

const CONDITIONS = {
  Infeasible: 'PodResizePending',
  Deferred: 'PodResizePending',
  Error: 'PodResizeInProgress',
};

function transition(pod, type, holds) {
  const status = holds ? 'True' : 'False';
  const earlier = pod.status.conditions?.find((condition) => condition.type === type);
  return earlier?.status === status
    ? earlier
    : { type, status, lastTransitionTime: new Date().toISOString() };
}

/**
 * Plays the kubelet's status reports, and nothing else of it: pods become Running and Ready, and a
 * resize gets `answer(pod)`: apply, ignore, restart (applied but not ready), Infeasible, Deferred or Error.
 */
export function playKubelet(cluster, namespace) {
  const kubelet = {
    answer: (_pod) => 'apply',
    startsPods: true,
    stopped: false,
    async stop() {
      kubelet.stopped = true;
      await loop;
    },
  };

  const report = async (pod) => {
    const started = pod.status.phase === 'Running';
    if (!started && (!kubelet.startsPods || pod.status.phase !== 'Pending')) return;
    const sidecars = pod.spec.initContainers ?? [];
    const statuses = (containers, ready) =>
      containers.map(({ name, image, resources }) => ({
        name,
        image,
        imageID: '',
        restartCount: 0,
        ready,
        started: true,
        resources,
        state: { running: {} },
      }));
    const reported = [...(pod.status.containerStatuses ?? []), ...(pod.status.initContainerStatuses ?? [])];
    const upToDate = [...pod.spec.containers, ...sidecars].every(({ resources }, index) =>
      isDeepStrictEqual(reported[index]?.resources, resources),
    );
    const complaint = pod.status.conditions?.find(({ type }) => type.startsWith('PodResize'));
    if (started && upToDate && !complaint && reported[0].ready) return;

    const answer = started && !(upToDate && complaint) ? kubelet.answer(pod) : 'apply';
    const { generation } = pod.metadata;
    if (answer === 'ignore' || (complaint?.reason === answer && complaint.observedGeneration === generation))
      return;
    const ready = answer !== 'restart';
    const status = {
      ...pod.status,
      phase: 'Running',
      conditions: [transition(pod, 'Ready', ready)],
    };
    if (CONDITIONS[answer]) {
      status.conditions.push({
        type: CONDITIONS[answer],
        status: 'True',
        reason: answer,
        message: 'says the test',
        observedGeneration: generation,
      });
    } else
      Object.assign(status, {
        containerStatuses: statuses(pod.spec.containers, ready),
        initContainerStatuses: statuses(sidecars, true),
      });

    await cluster
      .call('PUT', `${namespace.core}/pods/${pod.metadata.name}/status`, { ...pod, status })
      .catch((error) => {
        if (error.status !== 409 && error.status !== 404) throw error;
      });
  };

  const loop = (async () => {
    while (!kubelet.stopped) {
      await inParallel(await namespace.pods(), report, 4);
      await sleep(100);
    }
  })();
  return kubelet;
}

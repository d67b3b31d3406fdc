import { CPU_LIMIT, MEMORY_LIMIT, same } from './sizes.ts';

const LACKS_MEMORY = ['memory'];
const NOTHING = [];

/** One report of the scheduler and the kubelet on a pod of the model, as the real ones were seen to make it. */
export function runKubelet(cluster, pod) {
  const { needs, room } = cluster;
  const report = (changes) => cluster.update(pod, changes);
  const memoryIn = (resources) => resources.get(MEMORY_LIMIT) ?? needs.memory;
  const fits = (resources) => memoryIn(resources) <= room.node && memoryIn(resources) <= room.free;

  if (pod.phase === 'pending') {
    if (!fits(pod.resources)) return report({ lacks: LACKS_MEMORY });
    report({ scheduled: true, lacks: NOTHING, canRun: pod.image === 'good' });
    // With no readiness probe, a pod is ready for a moment even if it is about to be killed.
    if (pod.canRun)
      report({ phase: 'running', ready: cluster.startMs === 0 && memoryIn(pod.enacted) < needs.memory });
    if (!pod.canRun || pod.ready) return;
  }

  if (!same(pod.resources, pod.enacted))
    answerResize(cluster, pod, fits(pod.resources), memoryIn(pod.resources) < needs.memory);
  else report({ resize: undefined });

  // A resize does not raise the limit of a pod that is in an OOM loop.
  if (pod.oomLoop || memoryIn(pod.enacted) < needs.memory) {
    cluster.oomKill(pod);
    return report({ ready: false, oomLoop: 'main' });
  }
  pod.restarting &&= cluster.verdict === 'restart';
  const started = cluster.now - pod.createdAt >= cluster.startMs;
  report({ ready: started && !pod.restarting && (pod.enacted.get(CPU_LIMIT) ?? needs.cpu) >= needs.cpu });
}

function answerResize(cluster, pod, fits, belowUsage) {
  const complain = (reason, message = '') =>
    pod.resize?.reason === reason || cluster.update(pod, { resize: { reason, message } });
  const { verdict } = cluster;
  if (!fits) return complain('Infeasible');
  if (belowUsage && !cluster.restartsOn && !pod.oomLoop) return complain('Error', 'below current usage');
  if (verdict !== 'apply' && verdict !== 'restart') return verdict === 'ignore' || complain(verdict);
  return cluster.update(pod, {
    enacted: pod.resources,
    resize: undefined,
    restarting: verdict === 'restart' && Boolean(cluster.restartsOn),
  });
}

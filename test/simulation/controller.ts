/** One step of the workload's controller in the model. */
export function runController(cluster) {
  cluster.creationFailure = undefined;
  // Only a Deployment leaves an evicted pod to be seen.
  if (cluster.kind !== 'Deployment') cluster.evicted = [];
  if (cluster.style === 'StatefulSet') return runOrdered(cluster);
  const { replicas, style, surges } = cluster;
  const outdated = () => (cluster.moves ? cluster.pods.filter((pod) => cluster.isOutdated(pod)) : []);
  for (const pod of outdated().filter((one) => !cluster.isAvailable(one))) cluster.deletePod(pod);
  const spare =
    cluster.pods.filter((pod) => cluster.isAvailable(pod)).length - (surges ? replicas : replicas - 1);
  for (const pod of style === 'Recreate' ? outdated() : outdated().slice(0, Math.max(0, spare)))
    cluster.deletePod(pod);
  const wanted = replicas + Number(surges && replicas > 0 && outdated().length > 0);
  const byWorth = cluster.pods.toSorted((a, b) => cluster.isAvailable(b) - cluster.isAvailable(a));
  for (const pod of byWorth.slice(wanted)) cluster.deletePod(pod);
  while (cluster.pods.length < wanted && !cluster.creationFailure) cluster.createPod();
}

/** A StatefulSet waits for a pod that is not available, whatever its template says. */
function runOrdered(cluster) {
  const { replicas, partition } = cluster;
  for (const pod of cluster.pods.filter(({ ordinal }) => ordinal >= replicas)) cluster.deletePod(pod);
  const at = (ordinal) => cluster.pods.find((pod) => pod.ordinal === ordinal);
  for (let ordinal = 0; ordinal < replicas; ordinal++) {
    if (!at(ordinal)) return cluster.createPod(ordinal);
    if (!cluster.isAvailable(at(ordinal))) return;
  }
  const [last] = cluster.pods
    .filter((pod) => pod.ordinal >= partition && cluster.isOutdated(pod))
    .sort((a, b) => b.ordinal - a.ordinal);
  if (!last || !cluster.moves) return;
  cluster.deletePod(last);
  cluster.createPod(last.ordinal);
}

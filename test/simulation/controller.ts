/** One step of the workload's controller in the model. */
export function runController(cluster) {
  const { style, replicas } = cluster;
  const isUp = (pod) => pod.ready && !pod.nodeLost;
  const outdated = () => (cluster.moves ? cluster.pods.filter((pod) => cluster.isOutdated(pod)) : []);
  // A StatefulSet waits for a pod that is down, whatever its template says. The others replace it at once.
  if (style !== 'StatefulSet')
    for (const pod of outdated().filter((one) => !isUp(one))) cluster.deletePod(pod);

  const spare = cluster.pods.filter(isUp).length - (style === 'Deployment' ? replicas : replicas - 1);
  const stopping = style === 'Recreate' ? outdated() : outdated().slice(0, Math.max(0, spare));
  for (const pod of stopping) cluster.deletePod(pod);
  // Once the template is back, a surge pod has no old one to wait for.
  if (outdated().length === 0) for (const pod of cluster.pods.slice(replicas)) cluster.deletePod(pod);

  const wanted = replicas + Number(style === 'Deployment' && outdated().length > 0);
  cluster.creationFailure = undefined;
  while (cluster.pods.length < wanted && !cluster.creationFailure) {
    cluster.creationFailure = cluster.refusalOf(cluster.workload.resources);
    if (!cluster.creationFailure) cluster.addPod();
  }
}

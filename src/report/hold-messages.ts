import { FIELD_MANAGER } from '../kube/api/api.ts';
import type { Hold } from '../planner/model/status.ts';
import { isReplicas } from '../sizing/resources.ts';
import { formatTime } from '../util/text.ts';

/** Why a resize is held back, in words that say what to do if that is not wanted. */
export function explainHold(hold: Hold): string {
  switch (hold.reason) {
    case 'scale-up-delay':
      return 'the scale-up delay has not passed';
    case 'scale-down-delay':
      return 'the scale-down delay has not passed';
    case 'scale-down-window':
      return 'the scale-down window has not passed at this size';
    case 'oom-guard':
      return 'the container was recently OOM-killed, or was in an OOM loop at that size';
    case 'pacing':
      return 'an earlier pod has yet to take its resize';
    case 'replica':
      return 'another replica has just resized it, so the cluster is counted again first';
    case 'rollout':
      return 'its last resize is still rolling out';
    case 'blocked':
      return 'its pods could not run at that size';
    case 'rollback':
      return 'a size in that direction has failed';
    case 'paused':
      return 'it is paused';
    case 'dry-run':
      return 'this is a dry run';
    case 'observe':
      return 'it is only observed';
    case 'empty-pool':
      return 'no node passes its filter. If the selector is right, give it a ladder with a step at 0';
    case 'maintenance-window':
      return `it waits for its next maintenance window, at ${formatTime(hold.until)}`;
    case 'rollout-budget':
      return 'it waits for its turn under maxConcurrentRollouts';
    case 'first-sample':
      return 'it waits for a first read of its usage before it shrinks';
    case 'fight': {
      const scaling = hold.changes.some(isReplicas);
      const [revertedBy, remedy] = scaling
        ? describeOtherScaler(hold.revertedBy?.manager)
        : describeOtherWriter(hold.revertedBy?.manager);
      return `${revertedBy} keeps reverting the ${scaling ? 'replicas' : 'resources'}, so the nanny will not fight it before ${new Date(hold.until).toISOString()}. To stop it, ${remedy}`;
    }
  }
}

function describeOtherWriter(manager: string | undefined): [who: string, remedy: string] {
  if (manager === FIELD_MANAGER) {
    return [`another ${manager}`, 'run one nanny for each container'];
  }
  const who = manager ? `the field manager ${JSON.stringify(manager)}` : 'another writer';
  if (manager?.includes('argocd'))
    return [who, 'list the resources under ignoreDifferences and set RespectIgnoreDifferences=true'];
  if (manager?.includes('nanny')) return [who, 'remove the other nanny'];
  return [who, "remove the container's resources from the manifest that it applies, or resize in place"];
}

function describeOtherScaler(manager: string | undefined): [who: string, remedy: string] {
  if (manager === 'kube-controller-manager')
    return ['a HorizontalPodAutoscaler', 'remove it, or take the replicas out of the policy'];
  return [
    describeOtherWriter(manager)[0],
    'remove any other autoscaler of the workload, and take the replicas out of its manifest',
  ];
}

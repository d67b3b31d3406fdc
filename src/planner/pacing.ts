import type { Resize } from './actions.ts';
import type { PodView } from './observation.ts';

/** The most pods of one workload that may be in the middle of a resize. */
export const PODS_AT_ONCE = 10;

export interface Paced {
  pod: PodView;
  /** Of the resources that the pod was last asked to have. */
  fingerprint: string;
  /**
   * Only a `proven` pod shows that its size works. A `suspect` one is unready, or not ready for long enough, at a
   * size that a nanny gave it. An `unready` one is so at the size that it was born with.
   */
  progress: 'proven' | 'suspect' | 'unready' | 'waiting' | 'failed';
  /** Present if the pod needs a resize. */
  next?: (Pick<Resize, 'fingerprint' | 'changes'> & { restarts: boolean }) | undefined;
}

/**
 * Of several canaries, the one that is nearest to its size goes first, since it may have that size already, as a webhook
 * rounds it. Then comes an unready one, which has least to lose, and then the last to be resized.
 */
const byFitness = (a: Paced, b: Paced): number =>
  (a.next?.changes.length ?? 0) - (b.next?.changes.length ?? 0) ||
  Number(a.pod.ready) - Number(b.pod.ready) ||
  (b.pod.writer?.at ?? 0) - (a.pod.writer?.at ?? 0);

/**
 * Chooses the pods to resize now. A size is tried on one pod, the canary, and given to others only once
 * some pod is ready at it. It works from the pods alone, so a restarted nanny carries on where the last one was.
 */
export function choosePods<Pod extends Paced>(pods: readonly Pod[]): Pod[] {
  const having = (progress: Paced['progress']) => pods.filter((pod) => pod.progress === progress);
  const proven = new Set(having('proven').map((pod) => pod.fingerprint));
  const canaries = [...having('waiting'), ...having('failed'), ...having('suspect')]
    .filter((pod) => !proven.has(pod.fingerprint))
    .sort(byFitness);
  const busy = new Set(having('waiting'));
  const chosen: Pod[] = [];
  let trying = false;

  // A canary goes first, so that one pod at most is at risk. An unready pod would prove nothing, so it goes last.
  for (const pod of new Set([...canaries, ...having('proven'), ...pods])) {
    if (!pod.next) continue;
    if (busy.size - Number(busy.has(pod)) >= (pod.next.restarts ? 1 : PODS_AT_ONCE)) continue;
    if (!proven.has(pod.next.fingerprint)) {
      const { fingerprint } = pod.next;
      const othersWait = canaries.some(
        (other) => other !== pod && (other.fingerprint === fingerprint || !other.next),
      );
      if (trying || othersWait || (canaries.length > 0 && !canaries.includes(pod))) continue;
      trying = true;
    }
    busy.add(pod);
    chosen.push(pod);
  }
  return chosen;
}

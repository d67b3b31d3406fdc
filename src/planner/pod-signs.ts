// What a pod shows of the size that it has.
import type { Target } from '../sizing/policy.ts';
import { differences, type Slot } from '../sizing/resources.ts';
import type { Instant, PodShape, PodView } from './observation.ts';
import { steadyMs } from './rollout.ts';
import type { Situation } from './step.ts';

/** A resize in place leaves a pod ready, so its time at a size counts from that too. */
export const readyAtSizeForMs = ({ ready, readyChangedAt, writer }: PodView, now: Instant): number =>
  ready ? now.wall - Math.max(readyChangedAt, writer?.at ?? 0) : -1;

export const isSteady = (pod: PodView, { target, now }: Situation): boolean =>
  readyAtSizeForMs(pod, now) >= steadyMs(target);

/** A container in a crash loop is ready for a moment after each start. */
export const isHealthy = (pod: PodView, situation: Situation): boolean =>
  pod.ready && !pod.nodeLost && (!pod.hasRestarted || isSteady(pod, situation));

/** Such a pod is not ready, and is not failing either. A sidecar's first write meets one, and so does a new pod's resize. */
export const isStarting = (pod: PodView, { rolloutTimeoutMs }: Target, now: Instant): boolean =>
  !pod.hasRestarted && now.wall - pod.createdAt < rolloutTimeoutMs;

/** Whether the kubelet has put these values of a pod in force, or `undefined` if it does not say. It leaves a zero out. */
export const isEnacted = ({ resources, enacted }: PodShape, slots: readonly Slot[]): boolean | undefined =>
  enacted && differences(slots, resources, enacted).every(({ from, to }) => !from && !to);

// The one record of OOM kills, and the one answer to whether a container is short of memory now.

import type { Counts, Target } from '../../sizing/policy.ts';
import { type Resources, slotKey } from '../../sizing/resources.ts';
import { DAY_MS, HOUR_MS } from '../../util/time.ts';
import { type History, latestOf } from '../history/history.ts';
import type { Revision } from '../history/revision.ts';
import { isHealthy } from '../model/health.ts';
import type { Instant, PodView } from '../model/observation.ts';
import type { Observed, RecentKill } from '../model/stages.ts';
import type { TransientState } from '../model/state.ts';
import { mayBeSince } from '../model/timestamps.ts';

/** A pod's status keeps its last kill for as long as the pod lives, so an older one says nothing of the present. */
const RECENT_MS = HOUR_MS;

export const recentKills = (pods: readonly PodView[], now: Instant): RecentKill[] =>
  pods.flatMap((pod) =>
    pod.oomKills.filter(({ at }) => now.wall - at < RECENT_MS).map((kill) => ({ ...kill, pod })),
  );

/** The containers that are in an OOM loop, or have been killed lately and not resized since. */
export function starvingContainers(
  kills: readonly RecentKill[],
  { oomKills }: History,
  oomLoop: TransientState['oomLoop'],
  latest: Revision | undefined,
  now: Instant,
): Observed['starving'] {
  const since = Math.max(now.wall - RECENT_MS, latest?.at ?? 0);
  const killed = [...oomKills, ...kills.map(({ container, at }) => [container, at] as const)];
  return [
    ...killed.filter(([, at]) => mayBeSince(at, since)).map(([container]) => container),
    ...(oomLoop ? [oomLoop.container] : []),
  ];
}

/** Stores the time of each container's last kill, for the OOM guard. */
export function withOomKills(
  target: Target,
  history: History,
  pods: readonly PodView[],
  now: Instant,
): History {
  const seen = pods
    .flatMap((pod) => pod.oomKills)
    .filter(({ at }) => now.wall - at < target.oomGuardMs)
    .map(({ container, at }) => [container, Math.min(at, now.wall)] as const);
  return seen.length > 0 ? { ...history, oomKills: latestOf(history.oomKills, seen, (at) => at) } : history;
}

/** Only a pod that was created at the present limit shows that this is too low. */
export function withOomLoop(
  history: History,
  live: readonly PodView[],
  size: Resources,
  counts: Counts,
  now: number,
): History {
  for (const { oomLoop: container, shape, writer } of live) {
    if (!container || writer?.isNanny) continue;
    const key = slotKey({ container, field: 'limits', resource: 'memory' });
    const [limit, known] = [size.get(key), history.oomLoops.get(container)];
    const isKnown = known && known.limit === limit && now - known.at < DAY_MS;
    if (limit !== undefined && limit === shape.resources.get(key) && !isKnown)
      return { ...history, oomLoops: new Map(history.oomLoops).set(container, { at: now, limit, counts }) };
  }
  return history;
}

/** A loop lasts until the pod that was killed is healthy, since its container runs for a moment after each start. */
export function findOomLoop(
  target: Target,
  live: readonly PodView[],
  known: TransientState['oomLoop'],
  now: Instant,
): TransientState['oomLoop'] {
  const looping = live.find((pod) => pod.oomLoop);
  if (looping?.oomLoop) return { pod: looping.name, container: looping.oomLoop };
  return live.some((pod) => pod.name === known?.pod && !isHealthy(target, pod, now)) ? known : undefined;
}

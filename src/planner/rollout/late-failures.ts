// The ways in which a smaller size can fail even after its trial: a kill, a crash loop or an eviction.

import { slotsOf, type Target } from '../../sizing/policy.ts';
import { type Change, differences, lowers, slotKey } from '../../sizing/resources.ts';
import { DAY_MS } from '../../util/time.ts';
import { concerns, isOpen, type Revision, type SizeFailure } from '../history/revision.ts';
import { sizedAt } from '../model/health.ts';
import type { PodView } from '../model/observation.ts';
import type { RolloutView } from '../model/stages.ts';
import { earliestStampAt, mayBeSince } from '../model/timestamps.ts';
import { hasOwnTemplate, implicates } from './evidence.ts';
import { tooSmall } from './failures.ts';

/** A loop or an eviction may take the busiest hour of the week to show. One kill is blamed only for as long as the OOM guard. */
const BLAMED_FOR_MS = 7 * DAY_MS;

const isRisky = (change: Change) =>
  lowers(change) &&
  (change.resource === 'memory' || (change.resource === 'ephemeral-storage' && change.field === 'limits'));

/** The revisions that have lowered a value that can kill, within this long, the newest first. */
export function watchedRevisions(
  target: Target,
  observed: RolloutView,
  revisions: readonly Revision[],
  withinMs = target.oomGuardMs,
): Revision[] {
  const { latest, now } = observed;
  if (!latest) return [];
  const own = revisions.filter((revision) => concerns(target, revision));
  const undone = own.findIndex(({ reason }) => reason === 'Undo');
  return own
    .slice(0, undone < 0 ? undefined : undone)
    .filter(
      (revision) =>
        (isOpen(revision) ||
          (revision === latest && revision.status.phase === 'Failed') ||
          now.wall - (revision.startedAt ?? revision.at) < withinMs) &&
        sinceLastGood(target, revision, latest).some(isRisky) &&
        hasOwnTemplate(observed, revision),
    );
}

/** From an earlier revision's last good values to the present ones. */
const sinceLastGood = (target: Target, { lastGood }: Revision, latest: Revision): Change[] =>
  differences(
    slotsOf(target).filter((slot) => lastGood?.has(slotKey(slot)) && latest.size.has(slotKey(slot))),
    lastGood ?? new Map(),
    latest.size,
  );

/** Says what has happened to a pod, if that can be put down to a value that a revision lowered. */
type Symptom = (pod: PodView, change: Change, revision: Revision) => string | false | undefined;

const sizedSince = (pod: PodView, revision: Revision) => Math.max(sizedAt(pod), earliestStampAt(revision.at));
const isMemory = ({ resource, field }: Change, wanted: Change['field']) =>
  resource === 'memory' && field === wanted;

const oomKilled: Symptom = (pod, change, revision) =>
  isMemory(change, 'limits') &&
  pod.oomKills.some(
    ({ container, at }) => container === change.container && at >= sizedSince(pod, revision),
  ) &&
  `${change.container} was OOM-killed in pod ${pod.name}`;

const evictedForStorage: Symptom = (pod, change, revision) =>
  change.resource === 'ephemeral-storage' &&
  /ephemeral.* limit/.test(pod.eviction ?? '') &&
  mayBeSince(pod.createdAt, revision.at) &&
  `pod ${pod.name} was evicted: ${pod.eviction}`;

/** A runtime whose heap is a share of its limit runs out of it and exits by itself, with the reason `Error`. */
const crashLoops: Symptom = (pod, change, revision) =>
  isMemory(change, 'limits') &&
  pod.crash?.loops &&
  pod.phase === 'running' &&
  pod.crash.container === change.container &&
  pod.crash.at >= sizedSince(pod, revision) &&
  revision.before?.unhealthy === 0 &&
  !revision.before.crashing &&
  `${change.container} keeps crashing in pod ${pod.name}, and did not with more memory`;

/** The kubelet names the containers that were above their requests. One whose limit is its request cannot have been. */
const evictedAboveRequest: Symptom = (pod, change, revision) => {
  const { eviction = '', shape } = pod;
  const named = [...eviction.matchAll(/Container (\S+) was using/g)].map(([, container]) => container);
  return (
    isMemory(change, 'requests') &&
    /low on resource: memory/.test(eviction) &&
    (named.length === 0 || named.includes(change.container)) &&
    shape.resources.get(slotKey({ ...change, field: 'limits' })) !== shape.resources.get(slotKey(change)) &&
    mayBeSince(sizedAt(pod), revision.at) &&
    `pod ${pod.name} was evicted: ${eviction}`
  );
};

export function findLateFailure(
  target: Target,
  observed: RolloutView,
  revisions: readonly Revision[],
): SizeFailure | undefined {
  const { latest, pods } = observed;
  // A pod in an OOM loop goes on being killed at its old limit after a resize.
  const isRecovering = (pod: PodView) =>
    latest?.reason === 'Rollback' &&
    isOpen(latest) &&
    pod.writer?.isNanny &&
    mayBeSince(sizedAt(pod), latest.at);
  const struck = (pods?.pods ?? []).filter((pod) => (pod.crash || pod.eviction) && !isRecovering(pod));
  if (!latest || struck.length === 0) return undefined;

  const recent = watchedRevisions(target, observed, revisions);
  for (const revision of watchedRevisions(
    target,
    observed,
    revisions,
    Math.max(BLAMED_FOR_MS, target.oomGuardMs),
  )) {
    const symptoms = [
      ...(recent.includes(revision) ? [oomKilled, evictedForStorage] : []),
      crashLoops,
      evictedAboveRequest,
    ];
    const changes = sinceLastGood(target, revision, latest);
    for (const pod of struck) {
      for (const cause of changes.filter((change) => isRisky(change) && implicates(pod, change, latest))) {
        const why = symptoms.map((symptom) => symptom(pod, cause, revision)).find(Boolean);
        if (why) return { cause: 'Size', blamed: tooSmall(changes, (change) => change === cause), why };
      }
    }
  }
  return undefined;
}

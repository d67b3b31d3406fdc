// Says what runs now: the size in force, the revision that gave it, the pods, and other writers.

import { type Counts, scalesReplicas, slotsOf, type Target } from '../../sizing/policy.ts';
import {
  differences,
  type Resources,
  resizedTo,
  sizeBefore,
  sizeIn,
  slotKey,
} from '../../sizing/resources.ts';
import { DAY_MS } from '../../util/time.ts';
import { formulasOf } from '../history/fingerprint.ts';
import { type History, withRevision } from '../history/history.ts';
import { asAskedFor, concerns, hasSize, type Revision, type Strategy } from '../history/revision.ts';
import { isHealthy, isRecent, isResizing, sizedAt } from '../model/health.ts';
import type { Observation, PodView } from '../model/observation.ts';
import type { Observed } from '../model/stages.ts';
import { type TargetState, withTransient } from '../model/state.ts';
import type { PlanEvent } from '../model/status.ts';
import { findDrift, withUnheardAdmission } from './drift.ts';
import { recall } from './recall.ts';

export function observe(
  target: Target,
  observation: Observation,
  previous: TargetState,
): { observed: Observed; state: TargetState; events: PlanEvent[] } {
  const { workload, pods, census, now } = observation;
  const { state: recalled, replicaWrote, events } = recall(target, observation, previous);
  // A pod on a dead node will never answer, which says nothing about its size.
  const live = (pods?.pods ?? []).filter(
    ({ uid, phase, nodeLost }) =>
      (phase === 'pending' || phase === 'running') && !nodeLost && !observation.stranded?.has(uid),
  );
  const mayResizePods = target.resizeMode !== 'recreate' && !pods?.denied;

  let { history } = recalled;
  const stored = history.revisions.find((revision) => concerns(target, revision));
  let newest = stored && withUnheardAdmission(target, workload, stored);
  if (
    newest &&
    !(newest.strategy === 'InPlace' ? target.resizeMode !== 'recreate' : hasSize(workload.resources, newest))
  )
    newest = undefined;
  const latest = newest ?? (mayResizePods ? foundOnPods(target, observation, live, stored) : undefined);
  if (latest && latest !== stored) history = withRevision(history, latest);

  const written = history.revisions.find(
    (revision) => revision.strategy === 'Template' && concerns(target, revision),
  );
  const template = asAskedFor(workload.resources, written);
  const strategy = strategyOf(target, observation, latest);
  const size = strategy === 'InPlace' ? sizeOfPods(target, template, live, latest) : template;
  const { drift, noticed } = findDrift(target, workload, size, { ...recalled, history }, now) ?? {};
  const oomLoop = pods ? findOomLoop(target, observation, live, recalled) : recalled.transient.oomLoop;
  const counts = 'counts' in census ? census.counts : undefined;
  if (oomLoop && counts) history = withOomLoop(history, live, size, counts, now.wall);
  return {
    observed: { ...observation, counts, strategy, latest, size, template, live, drift, replicaWrote },
    state: withTransient({ ...recalled, history }, { drift: noticed, oomLoop }),
    events: [...events, ...warnOfOperator(target, observation)],
  };
}

/** An operator writes its workloads again whenever they differ from its own resource. */
function warnOfOperator({ resizeMode }: Target, { workload: { operator } }: Observation): PlanEvent[] {
  if (!operator || resizeMode === 'in-place') return [];
  const { kind, name, target } = operator;
  const message = `is controlled by the ${kind} ${name}, whose operator may undo every change. Use the target ${target} instead`;
  return [{ kind: 'operated', message }];
}

function strategyOf(
  target: Target,
  { workload, pods, now }: Observation,
  latest: Revision | undefined,
): Strategy {
  if (scalesReplicas(target)) return 'Scale';
  if (target.resizeMode !== 'in-place-or-recreate')
    return target.resizeMode === 'recreate' ? 'Template' : 'InPlace';
  // While a fallback rolls out, the template is what counts, and the old pods are left to be replaced.
  const rollsOut =
    latest?.strategy === 'Template' &&
    workload.rollout.moves &&
    now.wall - latest.at < target.rolloutTimeoutMs &&
    pods?.pods.some(
      ({ uid, phase, createdAt }) => phase === 'running' && createdAt <= latest.at && pods.outdated.has(uid),
    );
  return rollsOut || pods?.denied ? 'Template' : 'InPlace';
}

/** With no revision to say, it is that of the oldest pod. */
function sizeOfPods(
  target: Target,
  template: Resources,
  live: readonly PodView[],
  latest: Revision | undefined,
): Resources {
  if (latest) return resizedTo(template, latest.size);
  const [oldest] = live
    .filter(({ phase, shape }) => phase === 'running' && !shape.incomplete)
    .sort((a, b) => a.createdAt - b.createdAt);
  return oldest ? resizedTo(template, managedSize(target, template, oldest.shape.resources)) : template;
}

/** A limit that neither the policy nor the template wants is a LimitRange's default, which no write can remove. */
function managedSize(target: Target, template: Resources, resources: Resources) {
  const slots = slotsOf(target);
  const defaulted = slots.filter(
    (slot) => slot.field === 'limits' && slot.rule.limit.kind === 'none' && !template.has(slotKey(slot)),
  );
  return new Map([...sizeIn(resources, slots), ...sizeIn(template, defaulted)]);
}

/** Where no history could be stored, the pod that a nanny last resized stands in for it. */
function foundOnPods(
  target: Target,
  { workload, now }: Observation,
  live: readonly PodView[],
  stored: Revision | undefined,
): Revision | undefined {
  const running = live.filter(({ phase, shape }) => phase === 'running' && !shape.incomplete);
  const [pod] = running.filter(({ writer }) => writer?.isNanny).sort((a, b) => sizedAt(b) - sizedAt(a));
  if (!pod) return undefined;
  const slots = slotsOf(target);
  const size = managedSize(target, workload.resources, pod.shape.resources);
  const sibling = running.find(
    (other) =>
      other.writer?.isNanny && differences(slots, other.shape.resources, pod.shape.resources).length > 0,
  );
  const earlier =
    (isResizing(pod.shape, slots) && pod.shape.actual) || (sibling?.shape.resources ?? workload.resources);
  const previous = sizeBefore(differences(slots, managedSize(target, workload.resources, earlier), size));
  const at = Math.max(sizedAt(pod), (stored?.at ?? 0) + 1);
  return {
    at,
    strategy: 'InPlace',
    reason: 'Found',
    counts: {},
    size,
    admitted: new Map(),
    previous,
    lastGood: previous,
    before: { unready: 0, missing: 0, unscheduled: 0, unhealthy: 0, running: true },
    templateHashes: workload.templateHashes,
    formulas: formulasOf(target),
    status: { phase: isRecent(target, at, now) ? 'Progressing' : 'Complete', since: at },
  };
}

/** Only a pod that was born at the present limit shows that this is too low. */
function withOomLoop(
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
function findOomLoop(
  target: Target,
  { now }: Observation,
  live: readonly PodView[],
  { transient: { oomLoop } }: TargetState,
) {
  const looping = live.find((pod) => pod.oomLoop);
  if (looping?.oomLoop) return { pod: looping.name, container: looping.oomLoop };
  return live.some((pod) => pod.name === oomLoop?.pod && !isHealthy(target, pod, now)) ? oomLoop : undefined;
}

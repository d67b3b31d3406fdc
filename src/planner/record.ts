import { scalesReplicas, type Target } from '../sizing/policy.ts';
import { applyChanges, type Resources, slotKey } from '../sizing/resources.ts';
import { refusalDelayMs } from '../util/backoff.ts';
import type { Action, ResizePod, Result } from './actions.ts';
import { admittedIn, asStored, untouchedBy } from './admission.ts';
import { correctsRival, recordWrite } from './fight.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import { learn } from './memory.ts';
import type { Instant, PodView } from './observation.ts';
import { PODS_AT_ONCE } from './pacing.ts';
import { isStarting } from './pod-signs.ts';
import { type PodMemory, refusalOf, type TargetState, withTransient } from './state.ts';

/** A right that is missing is seldom granted within the hour, and each attempt is a line in the audit log. */
const FORBIDDEN_SAVE_RETRY_MS = 60 * 60_000;
/** Enough for as many pods as are resized at once to be refused a size each. */
const MAX_REFUSALS = 2 * PODS_AT_ONCE;

/** The state after an action. A refusal is only written down here; it is the next plan that acts on it. */
export function record(target: Target, state: TargetState, action: Action, result: Result): TargetState {
  switch (result.kind) {
    case 'done': {
      const refusals = state.transient.refusals.filter(({ kind }) => kind !== action.kind);
      return recordDone(target, withTransient(state, { refusals }), action, result.resources, result.at);
    }
    case 'refused': {
      const fingerprint = 'fingerprint' in action ? action.fingerprint : undefined;
      const earlier = refusalOf(state, action);
      const times = (earlier?.times ?? 0) + 1;
      const { failure, forbidden, overLimits, at, random } = result;
      const optional = forbidden && action.kind === 'save-state';
      const retryAt =
        at.uptime + (optional ? FORBIDDEN_SAVE_RETRY_MS : refusalDelayMs(times, failure, random));
      const refusal = { kind: action.kind, fingerprint, failure, overLimits, times, retryAt };
      const others = state.transient.refusals.filter((other) => other !== earlier);
      return withTransient(state, { refusals: [refusal, ...others].slice(0, MAX_REFUSALS) });
    }
    case 'unanswered':
      // If a write of the template landed, its annotation will say so. A pod has none, and the next poll
      // must neither take the write for a rival's nor give a second pod an unproven size.
      if (action.kind !== 'resize-pod') return state;
      return rememberPod(state, action.pod, {
        newcomer: state.transient.inPlace?.pods.get(action.pod.uid)?.newcomer ?? false,
        lastGood: lastGoodAfter(action.pod, state.transient.inPlace?.pods.get(action.pod.uid)),
        request: { fingerprint: action.fingerprint, wasReady: action.pod.ready },
      });
    case 'outdated':
      return state;
  }
}

function recordDone(
  target: Target,
  state: TargetState,
  action: Action,
  resources: Resources,
  at: Instant,
): TargetState {
  if (action.kind === 'evict-pod') return state;
  if (action.kind === 'resize-pod') return recordPodResize(target, state, action, resources, at);
  const saved = { stored: action.stored, transient: { ...state.transient, unsaved: false } };
  if (action.kind === 'save-state') return saved;

  const key = action.policyFingerprint;
  // The scale subresource takes no annotation, so that has yet to be written.
  const written = withTransient(saved, {
    unsaved: scalesReplicas(target),
    resizedAt: at.uptime,
    policyFingerprint: key,
    podsRead: undefined,
  });
  const [sent, admitted] = [action.stored.writes.get(key), admittedIn(target, action, resources)];
  if (!sent || admitted.length === 0) return written;
  const stored = asStored(target, sent, admitted, resources);
  return learn(written, { writes: new Map(action.stored.writes).set(key, stored) });
}

function recordPodResize(
  target: Target,
  state: TargetState,
  action: ResizePod,
  resources: Resources,
  at: Instant,
): TargetState {
  const { pod, changes } = action;
  const { pods = new Map<string, PodMemory>(), approved, admitted } = state.transient.inPlace ?? {};
  const earlier = pods.get(pod.uid);
  const fingerprint = resourcesFingerprint(target, resources);
  // Pods that follow the first one, and replacements that catch up, do not start the delays again.
  const leads = !earlier?.newcomer && changes.some((change) => approved?.get(slotKey(change)) !== change.to);
  const inPlace = {
    pods,
    approved: leads ? action.resources : approved,
    admitted: [...untouchedBy(changes, admitted), ...admittedIn(target, action, resources)],
  };
  // The server gives no new version to a write that admission has turned into no change.
  const changed = fingerprint !== resourcesFingerprint(target, pod.shape.resources);
  const corrects = changed && earlier?.lastWrite && correctsRival(pod, earlier.lastWrite, fingerprint);
  return rememberPod(withTransient(state, { inPlace, ...(leads && { resizedAt: at.uptime }) }), pod, {
    newcomer: false,
    request: changed ? { ofVersion: pod.version, fingerprint, wasReady: pod.ready } : earlier?.request,
    lastWrite: recordWrite(earlier?.lastWrite, {
      at: at.wall,
      wrote: fingerprint,
      revertedAt: corrects ? earlier?.revertedAt : undefined,
    }),
    unsettledSince: at.uptime,
    // The values that a rollback leaves alone are still on trial.
    lastGood: applyChanges(lastGoodAfter(pod, earlier), action.rollback ? changes : []),
    wasUnready: action.rollback
      ? earlier?.wasUnready
      : !pod.ready && !earlier?.request?.wasReady && !isStarting(pod, target, at),
  });
}

/** A size that the pod has not yet stayed ready at is no size to go back to. */
const lastGoodAfter = ({ shape }: PodView, earlier: PodMemory | undefined): Resources =>
  (earlier?.heldSteady ? undefined : earlier?.lastGood) ?? shape.enacted ?? shape.resources;

function rememberPod(state: TargetState, pod: PodView, memory: PodMemory): TargetState {
  const { inPlace } = state.transient;
  return withTransient(state, { inPlace: { ...inPlace, pods: new Map(inPlace?.pods).set(pod.uid, memory) } });
}

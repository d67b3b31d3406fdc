import type { History } from '../sizing/decide.ts';
import { applyChanges, type Change } from '../sizing/resources.ts';
import { memoize } from '../util/memoize.ts';
import type { ResizePod } from './actions.ts';
import { asAdmitted, asAskedFor, decideAdmitted, untouchedBy } from './admission.ts';
import { correctsRival, holdUntil } from './fight.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import { historyOf } from './memory.ts';
import type { PodShape, PodView } from './observation.ts';
import type { PodStanding } from './pod-standing.ts';
import { capChanges } from './preflight.ts';
import type { Hold } from './status.ts';
import type { Caps, Situation } from './step.ts';

export const RESIZABLE = ['cpu', 'memory'];

/** A pod's standing, with what the policy wants for it. */
export interface PodWish extends PodStanding {
  /** Present if the pod should be resized now, pacing aside. */
  next?: ResizePod | undefined;
  /** Present if it should be, but a guard or a fight holds it back. */
  hold?: Hold | undefined;
  caps?: Caps | undefined;
}

type ShapeWish = { hold?: Hold; resize?: Omit<ResizePod, 'pod'> | undefined; caps?: Caps | undefined };

export function wishesFor(situation: Situation, standings: readonly PodStanding[]): PodWish[] {
  const history = { ...historyOf(situation), approved: situation.state.transient.inPlace?.approved };
  const noDelays = { ...history, sinceResizeMs: Number.POSITIVE_INFINITY };
  const ofVeteran = memoize((shape: PodShape) => wishOfShape(situation, shape, history));
  const ofNewcomer = memoize((shape: PodShape) => wishOfShape(situation, shape, noDelays));

  return standings.map((standing): PodWish => {
    const { pod, memory, stale } = standing;
    if (stale) return standing;
    const { hold, resize, caps } = (memory.newcomer ? ofNewcomer : ofVeteran)(pod.shape);
    if (resize) {
      const contested = holdForRival(situation, standing, resize);
      return contested ? { ...standing, hold: contested } : { ...standing, caps, next: { ...resize, pod } };
    }
    // It has caught up, so the delays apply from now on. And whoever gave it the right size is no rival.
    const agreed = (!hold || mayBeReplicasRounding(situation, pod, hold)) &&
      memory.revertedAt !== undefined && { lastWrite: undefined, revertedAt: undefined };
    return { ...standing, hold, caps, memory: { ...memory, newcomer: false, ...agreed } };
  });
}

/** Only the writer hears how admission rounded a value, so another replica's right size can look wrong. */
const mayBeReplicasRounding = ({ state }: Situation, { writer }: PodView, { changes }: Hold): boolean =>
  writer?.isNanny === true && untouchedBy(state.transient.inPlace?.admitted ?? [], changes).length === 0;

function wishOfShape(situation: Situation, shape: PodShape, history: History): ShapeWish {
  const { state } = situation;
  const admitted = state.transient.inPlace?.admitted;
  const decision = decideAdmitted(situation, shape.resources, admitted, history);
  if (decision.kind === 'keep') return {};
  if (decision.kind === 'hold')
    return { hold: { kind: 'held', reason: decision.guard, changes: decision.changes } };

  const resizable = decision.changes.filter((change) => change.due || RESIZABLE.includes(change.resource));
  const { changes, caps } = capChanges(situation, asAskedFor(shape.resources, admitted), resizable);
  return {
    resize: changes.length > 0 ? podResize(situation, shape, changes, decision.reason) : undefined,
    caps: caps.size > 0 ? caps : undefined,
  };
}

export function podResize(
  { target, state }: Situation,
  shape: PodShape,
  changes: readonly Change[],
  reason: string,
): Omit<ResizePod, 'pod'> {
  const resources = applyChanges(shape.resources, changes);
  const fingerprint = resourcesFingerprint(target, asAdmitted(resources, state.transient.inPlace?.admitted));
  const restarts = changes.some(({ container, resource }) =>
    shape.restartsOn.includes(`${container} ${resource}`),
  );
  return { kind: 'resize-pod', changes, reason, resources, fingerprint, restarts };
}

function holdForRival(
  { now }: Situation,
  { pod, memory: { lastWrite, revertedAt } }: PodStanding,
  { changes, fingerprint }: Omit<ResizePod, 'pod'>,
): Hold | undefined {
  if (!lastWrite || revertedAt === undefined) return undefined;
  const until = holdUntil(lastWrite, revertedAt) ?? 0;
  if (now.wall < until && correctsRival(pod, lastWrite, fingerprint))
    return { kind: 'held', reason: 'fight', changes, rival: pod.writer, until };
  // Another replica may have counted later than this one did. The next poll has a count that is newer than its write.
  return pod.writer?.isNanny && revertedAt === now.wall
    ? { kind: 'held', reason: 'replica', changes }
    : undefined;
}

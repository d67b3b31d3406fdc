import { scalesReplicas, slotsOf } from '../sizing/policy.ts';
import { applyChanges, differences, slotKey } from '../sizing/resources.ts';
import { asStored } from './admission.ts';
import { holdUntil, type WriteRecord } from './fight.ts';
import { countingFingerprint, policyFingerprint, resourcesFingerprint } from './fingerprint.ts';
import { learn } from './memory.ts';
import type { Writer } from './observation.ts';
import type { TargetState, TransientState } from './state.ts';
import type { Situation } from './step.ts';

export interface Revert {
  at: number;
  /** Who did it, as far as the workload shows. */
  rival: Writer | undefined;
  holdUntil: number | undefined;
  noticed: NonNullable<TransientState['revert']>;
}

/** The last write under this policy, if the template still has what it stored. */
export function standingWrite({ target, workload, state }: Situation): WriteRecord | undefined {
  const last = state.stored.writes.get(policyFingerprint(target));
  return last?.wrote === resourcesFingerprint(target, workload.resources) ? last : undefined;
}

/** Finds out whether the last write of the template was undone, when, and by whom. */
export function findRevert(situation: Situation): Revert | undefined {
  const { target, workload, state, now } = situation;
  const last = state.stored.writes.get(policyFingerprint(target));
  if (!last) return undefined;
  // A nanny with the same formulas that counts other nodes is no replica of this one.
  const byRivalNanny = last.counting !== undefined && last.counting !== countingFingerprint(target);
  if (standingWrite(situation) && !byRivalNanny) return undefined;

  const earlier = state.transient.revert;
  const noticed = earlier?.ofWriteAt === last.at ? earlier : { ofWriteAt: last.at, noticedAt: now.wall };
  const rival = likeliestWriter(workload.writers);
  if (rival?.isNanny && !byRivalNanny && isOwnWriteAsAdmitted(situation, last)) return undefined;

  // The server's time, in whole seconds, keeps a restart from starting the hold again.
  const serverKnows = rival && rival.at >= last.at - 1000;
  const at = serverKnows ? Math.min(Math.max(rival.at, last.at), noticed.noticedAt) : noticed.noticedAt;
  return { at, rival, holdUntil: holdUntil(last, at), noticed };
}

function likeliestWriter(writers: readonly Writer[]): Writer | undefined {
  const others = writers.filter(({ isNanny }) => !isNanny);
  // A writer that removes the values owns none of them afterwards.
  return (
    others.find((writer) => writer.ownsResources) ??
    writers.find((writer) => writer.ownsResources) ??
    others.find(({ manager }) => manager !== 'kube-controller-manager')
  );
}

/** Learns what the answer to the last write would have told, if that was never heard. Its trial depends on it. */
export function withUnheardAdmission(situation: Situation): TargetState {
  const { target, workload, state } = situation;
  const key = policyFingerprint(target);
  const last = state.stored.writes.get(key);
  const resize = last && state.stored.resizes.find(({ at }) => at === last.at);
  if (!resize || scalesReplicas(target) || standingWrite(situation)) return state;
  if (!likeliestWriter(workload.writers)?.isNanny || !isOwnWriteAsAdmitted(situation, last)) return state;

  const asked = applyChanges(workload.resources, resize.changes);
  const admitted = differences(slotsOf(target), asked, workload.resources);
  if (resourcesFingerprint(target, asked) !== last.wrote) return state;
  const writes = new Map(state.stored.writes).set(key, asStored(target, last, admitted, workload.resources));
  return learn(state, { writes });
}

/** A nanny that is killed by its own write never hears what admission made of it. The values are then nobody's doing. */
function isOwnWriteAsAdmitted({ target, workload, state }: Situation, last: WriteRecord): boolean {
  const laterWrite = [...state.stored.writes.values()].some((other) => other !== last && other.at >= last.at);
  const removed = target.rules.some(
    (rule) => rule.request && !workload.resources.has(slotKey({ ...rule, field: 'requests' })),
  );
  return !laterWrite && !removed;
}

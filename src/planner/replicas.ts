import { podTotal } from '../sizing/confine.ts';
import { decide } from '../sizing/decide.ts';
import { ONE, type Quantity } from '../sizing/quantity.ts';
import { formatValue, parseSlotKey, REPLICAS, slotKey } from '../sizing/resources.ts';
import { policyFingerprint, resourcesFingerprint } from './fingerprint.ts';
import { historyOf } from './memory.ts';
import { knownLimits } from './preflight.ts';
import { findRevert } from './revert.ts';
import { pendingRefusal, type TargetState, withTransient } from './state.ts';
import { type Condition, failedWrite } from './status.ts';
import type { Need, Situation, Step } from './step.ts';
import { findHold } from './template.ts';
import { workloadWrite } from './workload-write.ts';

/** Plans for a target that manages a count of replicas. A pod more or less restarts no other, so there is no trial. */
export function planReplicas(situation: Situation): Step | Need {
  const { target, counts, workload, now, readOnly } = situation;
  const decision = decide(target, counts, workload.resources, historyOf(situation));
  const changes = decision.kind === 'keep' ? [] : decision.changes;
  const conditions = overQuota(
    situation,
    decision.kind === 'resize' ? changes[0]?.to : workload.resources.get(slotKey(REPLICAS)),
  );
  if ('needs' in conditions) return conditions;
  if (decision.kind === 'keep')
    return { verdict: { kind: 'kept' }, state: afterAgreeing(situation), conditions };
  if (decision.kind === 'hold')
    return { verdict: { kind: 'held', reason: decision.guard, changes }, conditions };

  const revert = findRevert(situation);
  const state = withTransient(situation.state, { revert: revert?.noticed });
  const hold =
    findHold(situation, changes, revert) ??
    (readOnly && { kind: 'held' as const, reason: readOnly, changes });
  if (hold) return { verdict: hold, state, conditions };
  const action = workloadWrite(situation, { changes, reason: decision.reason }, {}, revert?.at);
  const refusal = pendingRefusal(state, action, now);
  return {
    verdict: refusal ? failedWrite(refusal.failure) : { kind: 'resized' },
    actions: refusal ? [] : [action],
    state,
    conditions,
  };
}

/** The annotation does not travel with a write of the scale, so the right count may be there with no record of it. */
function afterAgreeing({ target, workload, state }: Situation): TargetState {
  const key = policyFingerprint(target);
  const [last, wrote] = [state.stored.writes.get(key), resourcesFingerprint(target, workload.resources)];
  if (!last || last.wrote === wrote) return state;
  return {
    ...state,
    stored: { ...state.stored, writes: new Map(state.stored.writes).set(key, { ...last, wrote }) },
  };
}

/** The count is written all the same: the pods that fit are of use, and the others cost nothing. */
function overQuota(situation: Situation, wanted: Quantity | undefined): Condition[] | Need {
  const { workload, state, mode } = situation;
  const { rollout } = workload;
  const missing = (wanted ?? 0n) / ONE - BigInt(rollout.total);
  if (missing <= 0n || !(rollout.controlled || mode === 'check')) return [];
  const limits = knownLimits(situation);
  // Each pod that has come since has taken its share of the quota.
  if (!limits || state.transient.limits?.pods !== rollout.total) return { needs: 'limits' };

  const chargeFor = (key: string) => {
    const slot = parseSlotKey(`pod ${key}`);
    return slot
      ? podTotal(workload.resources, workload.layout, slot, limits.allowances)
      : key.endsWith('pods')
        ? ONE
        : 0n;
  };
  const [why = rollout.creationFailure] = limits.quotas.flatMap(({ name, free }) =>
    [...free]
      .filter(([key, room]) => chargeFor(key) > 0n && missing * chargeFor(key) > room)
      .map(([key]) => `the ResourceQuota ${name} has too little ${key} left`),
  );
  return why
    ? [
        {
          type: 'blocked',
          message: `not all of its ${formatValue(wanted, REPLICAS.resource)} replicas can be created, because ${why}`,
        },
      ]
    : [];
}

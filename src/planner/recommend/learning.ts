// The recommender of a target that learns. It is loaded only for such a target. docs/learning.md tells what it does.
import { decideBy, describeFault } from '../../sizing/decide.ts';
import { learningUnitOf, meetsEmptyPool, type Rule, type Target } from '../../sizing/policy.ts';
import { grows } from '../../sizing/resources.ts';
import { formulaKey } from '../history/fingerprint.ts';
import type { Learnt } from '../history/learnt.ts';
import { LISTING_MS_A_POD, steadyMs } from '../model/health.ts';
import type { Need, Observed, Proposal, Recommendation } from '../model/stages.ts';
import type { TargetState } from '../model/state.ts';
import type { Condition, Verdict } from '../model/status.ts';
import { byFormula, proposalFor } from './formula.ts';
import { type LearntSize, learntSize } from './learnt-size.ts';
import { afterKills, isStarving, whyCannotGrow } from './oom.ts';
import { describeSuspicion } from './runaway.ts';
import { formulaShape, type Study } from './study.ts';
import { afterCount } from './trend.ts';
import { afterSamples } from './usage.ts';

export function byLearning(target: Target, observed: Observed, given: TargetState): Recommendation | Need {
  const { counts, workload, pods, usage, now } = observed;
  const formula = byFormula(target, observed, given);
  if (!counts || meetsEmptyPool(target, counts)) return formula;
  const { history, transient } = given;
  const { desired, total } = workload.rollout;
  const periodMs = Math.max(steadyMs(target), desired * LISTING_MS_A_POD.otherwise);
  // The pods tell which limit a sample was under, and of a kill that was too quick for the workload's status.
  if (desired + total > 0 && (!transient.usage || now.uptime - transient.usage.readAt >= periodMs)) {
    if (!pods) return { needs: 'pods' };
    if (!usage) return { needs: 'usage' };
  }

  const studies = target.rules
    .filter((rule) => rule.learn)
    .map((rule) => {
      const counted = afterCount(resume(rule, observed, given), now.wall);
      // A kill is judged by the samples from before it.
      const killed = afterKills(counted, observed, transient.usage?.samples ?? [], history.forgottenAt);
      return afterSamples(killed, observed);
    });
  const sizes = studies.map((study) => learntSize(study, observed, formula.estimates));
  const learnt = sizes.flatMap((size) => size.estimates);
  const estimates = formula.estimates.map(
    (one) =>
      learnt.find((other) => other.field === one.field && formulaKey(other) === formulaKey(one)) ?? one,
  );
  const state: TargetState = {
    history: {
      ...history,
      learnt: new Map([
        ...history.learnt,
        ...studies.map(({ rule, learnt }) => [formulaKey(rule), learnt] as const),
      ]),
    },
    transient: {
      ...transient,
      usage: usage ? { readAt: now.uptime, samples: usage.samples, problem: usage.problem } : transient.usage,
      lately: new Map(studies.map(({ rule, lately }) => [formulaKey(rule), lately])),
    },
  };
  return {
    estimates,
    wanted: withCause(proposalFor(target, observed, estimates), sizes, observed),
    tolerates: (resources) => decideBy(estimates, resources).kind === 'keep',
    state,
    conditions: conditionsOf(sizes, observed, state),
  };
}

/** Takes up what is known of a resource. What was learnt against another unit is of no use. */
function resume(rule: Rule, { counts = {}, now }: Observed, { history, transient }: TargetState): Study {
  const [key, unit] = [formulaKey(rule), learningUnitOf(rule)];
  const count = counts[unit] ?? 0;
  const stored = history.learnt.get(key);
  const isKnown = stored?.unit === unit;
  const learnt: Learnt = isKnown ? stored : { unit, hours: 0, days: [], expected: { count, at: now.wall } };
  const lately = (isKnown && transient.lately?.get(key)) || {
    counts: [learnt.expected],
    sampledAt: 0,
    use: 0,
    low: Number.POSITIVE_INFINITY,
    samples: [],
  };
  return { rule, count, shape: learnt.shape ?? formulaShape(rule, counts, count), learnt, lately };
}

/** Growth after a kill goes alone, since it waits for no delay and other changes do. */
function withCause(wanted: Proposal | Verdict, sizes: readonly LearntSize[], observed: Observed) {
  if ('kind' in wanted) return wanted;
  const sizeOf = (change: Proposal['changes'][number]) =>
    sizes.find(({ study }) => formulaKey(study.rule) === formulaKey(change));
  const relief = wanted.changes.filter((change) => {
    const study = sizeOf(change)?.study;
    return study && grows(change) && isStarving(study, observed);
  });
  const starved = relief.find(({ due }) => due);
  if (starved)
    return {
      reason: 'OOM',
      changes: relief,
      why: `${starved.container} was OOM-killed at its limit`,
    } as const;
  const taught = wanted.changes.find((change) => change.due && sizeOf(change)?.lesson);
  return taught
    ? ({
        ...wanted,
        reason: 'Usage',
        why: `${describeFault(taught)}, since ${sizeOf(taught)?.lesson}`,
      } as const)
    : wanted;
}

function conditionsOf(
  sizes: readonly LearntSize[],
  observed: Observed,
  { transient }: TargetState,
): Condition[] {
  const problem = transient.usage?.problem;
  const unread = `its usage cannot be read, so it learns only from OOM kills, and what it has learnt holds: ${problem}`;
  return [
    ...sizes.flatMap(({ study, limit }) => [
      ...whyCannotGrow(study, limit, observed, transient.limits?.view.allowances ?? []),
      ...describeSuspicion(study),
    ]),
    ...(problem ? [{ type: 'no-usage', message: unread } as const] : []),
  ];
}

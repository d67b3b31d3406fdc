// Turns a policy and what is known of the cluster into the present set of targets. It is pure.
import { matcherOf } from '../kube/collections/requirement.ts';
import type { ActiveVpa } from '../kube/workloads/vertical-autoscalers.ts';
import type { PassedOver } from '../report/selection-report.ts';
import { ANY_CONTAINER } from '../sizing/containers.ts';
import { MAX_TARGETS, type Policy, type Target } from '../sizing/policy.ts';
import { type WorkloadRef, workloadId } from '../sizing/resources.ts';
import type { Candidate } from './candidate.ts';

export interface Survey {
  candidates: readonly Candidate[];
  /** The labels of each namespace. Absent until they have been listed. */
  namespaces: ReadonlyMap<string, Record<string, string> | undefined> | undefined;
  vpas: readonly ActiveVpa[];
  /** The kind as objects spell it. */
  kindOf(ref: WorkloadRef): string;
  isOwn(ref: WorkloadRef): boolean;
}

export interface Selection {
  /** By `workloadId`. */
  chosen: ReadonlyMap<string, { templates: readonly Target[]; targets: readonly Target[] }>;
  passedOver: readonly PassedOver[];
}

export const NO_SELECTION: Selection = { chosen: new Map(), passedOver: [] };

/** A target is the same object as in `earlier` for as long as nothing about it changes. */
export function select(policy: Policy, survey: Survey, earlier: Selection): Selection {
  const named = new Set(policy.targets.map(({ workload }) => workloadId(workload)));
  const [templatesFor, whyPassedOver] = [matchingOf(policy, survey), objectionsOf(survey)];
  const [taken, passedOver]: [{ id: string; ref: WorkloadRef; templates: Target[] }[], PassedOver[]] = [
    [],
    [],
  ];
  for (const candidate of survey.candidates) {
    const templates = templatesFor(candidate);
    const id = templates.length > 0 && workloadId(candidate.ref);
    if (!id || named.has(id)) continue;
    const objection = whyPassedOver(candidate, id);
    const fitting = templates.filter((one) => hasWork(one, candidate));
    if (objection) passedOver.push({ id, ...objection });
    else if (fitting.length > 0) taken.push({ id, ref: candidate.ref, templates: fitting });
    else
      passedOver.push({
        id,
        reason: 'no-container',
        why: 'it has none of the containers that the policy names',
      });
  }

  // Those that it has come first, so that a newcomer pushes none out.
  const isNew = (id: string) => Number(!earlier.chosen.has(id));
  const room = Math.max(0, MAX_TARGETS - named.size);
  if (taken.length > room) taken.sort((a, b) => isNew(a.id) - isNew(b.id) || (a.id < b.id ? -1 : 1));
  for (const { id } of taken.splice(room))
    passedOver.push({
      id,
      reason: 'limit',
      why: `a nanny has at most ${MAX_TARGETS} targets; split them between nannies`,
    });

  const chosen = taken.map(({ id, ref, templates }) => {
    const known = earlier.chosen.get(id);
    const isSame =
      known?.templates.length === templates.length &&
      known.templates.every((one, index) => one === templates[index]);
    return [
      id,
      isSame ? known : { templates, targets: templates.map((one) => ({ ...one, workload: ref })) },
    ] as const;
  });
  return { chosen: new Map(chosen), passedOver };
}

/** Gives the templates of the first selector that takes a workload. */
function matchingOf({ selectors = [] }: Policy, { namespaces }: Survey): (candidate: Candidate) => Target[] {
  // While namespaces are unknown, a later selector must not take what an earlier one may win.
  const unknown = namespaces ? -1 : selectors.findIndex(({ namespaceLabels }) => namespaceLabels);
  const usable = selectors.slice(0, unknown < 0 ? undefined : unknown).map((selector) => ({
    ...selector,
    hasLabels: matcherOf(selector.labels),
    isInNamespace: matcherOf(selector.namespaceLabels),
  }));
  return ({ ref, labels }) => {
    for (const { namespaceLabels, templates, hasLabels, isInNamespace } of usable) {
      if (
        namespaceLabels &&
        !(namespaces?.has(ref.namespace) && isInNamespace(namespaces.get(ref.namespace)))
      )
        continue;
      const own = templates.filter(
        ({ workload }) =>
          workload.kind === ref.kind && (workload.namespace || ref.namespace) === ref.namespace,
      );
      if (own.length > 0 && hasLabels(labels)) return own;
    }
    return [];
  };
}

function objectionsOf({ candidates, vpas, kindOf, isOwn }: Survey) {
  const managers = new Map([
    ...candidates.flatMap(
      ({ ref, scaler }) =>
        scaler?.manages.map((id) => [id, `${scaler.tool} in ${workloadId(ref)}`] as const) ?? [],
    ),
    ...vpas.map(
      ({ name, namespace, of }) => [`${namespace}/${of}`, `the VerticalPodAutoscaler ${name}`] as const,
    ),
  ]);
  return ({ ref, operator, scaler }: Candidate, id: string): Omit<PassedOver, 'id'> | undefined => {
    if (operator) return { reason: 'operator', why: `the ${operator} controls it; select that kind instead` };
    if (scaler || isOwn(ref)) return { reason: 'scaler', why: `it runs ${scaler?.tool ?? 'this nanny'}` };
    const manager = managers.get(id) ?? managers.get(`${ref.namespace}/${kindOf(ref)}/${ref.name}`);
    return manager ? { reason: 'scaler', why: `${manager} manages it` } : undefined;
  };
}

const hasWork = (template: Target, { containers }: Candidate) =>
  !containers ||
  template.rules.some(
    ({ container }) =>
      container === '' ||
      containers.includes(container) ||
      (container === ANY_CONTAINER &&
        containers.some((name) => !template.unmanagedContainers?.includes(name))),
  );

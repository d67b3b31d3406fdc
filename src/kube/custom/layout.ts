// Where a custom resource has its sizes and its pods: as the policy says, as the table knows, or in a pod template.
import type { V1LabelSelector, V1PodTemplateSpec } from '@kubernetes/client-node';
import * as v from 'valibot';
import type { CustomLayout } from '../../sizing/policy.ts';
import type { WorkloadRef } from '../../sizing/resources.ts';
import { isMapping } from '../../util/mapping.ts';
import type { KubeObject } from '../collections/list.ts';
import { indexContainers } from '../workloads/containers.ts';
import { selectorText } from '../workloads/workload.ts';
import { KNOWN_KINDS } from './known-kinds.ts';
import { PATH_PATTERN, stepsOf, valueAt } from './paths.ts';

/** What the policy said, for `undo`, which has no policy. */
export const LAYOUT_ANNOTATION = 'pod-nanny/layout';

const STORED = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    podSelector: v.optional(v.string()),
    resourcesPaths: v.array(v.tuple([v.string(), v.pipe(v.string(), v.regex(new RegExp(PATH_PATTERN)))])),
  }),
);

export function storedLayout({ metadata }: KubeObject): CustomLayout {
  const { success, output } = v.safeParse(STORED, metadata?.annotations?.[LAYOUT_ANNOTATION]);
  return success
    ? { ...output, resourcesPaths: new Map(output.resourcesPaths) }
    : { resourcesPaths: new Map() };
}

/** It keeps the paths of other nannies' containers. */
export function formatLayout(
  object: KubeObject,
  { podSelector, resourcesPaths }: CustomLayout,
): string | undefined {
  const paths = [...new Map([...storedLayout(object).resourcesPaths, ...resourcesPaths])];
  return podSelector || paths.length > 0 ? JSON.stringify({ podSelector, resourcesPaths: paths }) : undefined;
}

export function templateOf(object: unknown): V1PodTemplateSpec | undefined {
  const template = valueAt(object, ['spec', 'template']);
  const [containers, others = []] = ['containers', 'initContainers'].map((list) =>
    valueAt(template, ['spec', list]),
  );
  const isList = (list: unknown) => Array.isArray(list) && list.every(isMapping);
  return isList(containers) && isList(others) ? (template as V1PodTemplateSpec) : undefined;
}

/** The path of each container's resources. */
export function resourcesPathsOf(
  { kind }: WorkloadRef,
  object: unknown,
  given: CustomLayout,
): Map<string, string> {
  const inTemplate = [...indexContainers(templateOf(object)?.spec)].map(
    ([name, list]) => [name, `spec.template.spec.${list}[name=${name}].resources`] as const,
  );
  const { resources = {}, overrides } = KNOWN_KINDS[kind] ?? {};
  const known = Object.entries(resources).map(([name, usual]) => {
    const override = `${overrides}[name=${name}].resources`;
    const isInUse = overrides && Object.keys(valueAt(object, stepsOf(override)) ?? {}).length > 0;
    return [name, isInUse ? override : usual] as const;
  });
  // A path is one container's, and the policy may call that container something else.
  const unclaimed = [...inTemplate, ...known].filter(
    ([, path]) => ![...given.resourcesPaths.values()].includes(path),
  );
  return new Map([...unclaimed, ...given.resourcesPaths]);
}

/** A container's requests and limits. Where its path is an override, the values that it leaves out come from the usual place. */
export function resourcesAt(
  { kind }: WorkloadRef,
  object: unknown,
  container: string,
  paths: ReadonlyMap<string, string>,
) {
  const { resources, overrides } = KNOWN_KINDS[kind] ?? {};
  const path = paths.get(container) ?? '';
  const places =
    overrides && path.startsWith(`${overrides}[`) ? [resources?.[container] ?? path, path] : [path];
  const merged = (field: string) =>
    Object.assign({}, ...places.map((place) => valueAt(object, [...stepsOf(place), field])));
  return { requests: merged('requests'), limits: merged('limits') };
}

/** Whether a list item that a path names may be added. Anywhere else that would turn a typo into a new pool or shard. */
export function mayAddItemsFor({ kind }: WorkloadRef, path: string): boolean {
  const { resources = {}, overrides } = KNOWN_KINDS[kind] ?? {};
  return Object.entries(resources).some(([name, usual]) =>
    [usual, `${overrides}[name=${name}].resources`].includes(path),
  );
}

/** Empty if it is not known. `containers` are those that are sized. */
export function podSelectorOf(
  { kind, name, namespace }: WorkloadRef,
  object: unknown,
  given: CustomLayout,
  containers: readonly string[],
): string {
  const { pods = '', podsAt = 'status.selector' } = KNOWN_KINDS[kind] ?? {};
  const [reported, own] = [valueAt(object, stepsOf(podsAt)), valueAt(object, ['spec', 'selector'])];
  const template = templateOf(object);
  const candidates = [
    given.podSelector,
    template && isMapping(own) && selectorText(own as V1LabelSelector),
    typeof reported === 'string' && reported,
    pods
      // A label's value is cut to what Kubernetes allows.
      .replace('NAMESPACE.NAME', `${namespace}.${name}`.slice(0, 63).replace(/[^a-z\d]+$/, ''))
      .replace('NAME', name)
      .replace('=CONTAINER', ` in (${containers.join(',')})`),
    selectorText({ matchLabels: template?.metadata?.labels ?? {} }),
  ];
  return candidates.find(Boolean) || '';
}

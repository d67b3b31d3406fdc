import type { V1DaemonSet, V1Deployment, V1LabelSelector, V1StatefulSet } from '@kubernetes/client-node';
import type { Change, Resources, WorkloadRef } from '../sizing/resources.ts';
import type { Api, CallOptions } from './api.ts';
import { workloadCall } from './calls.ts';
import {
  type ContainerIndex,
  containersOf,
  editedSpec,
  indexContainers,
  resourcesOf,
  specPatch,
} from './containers.ts';
import { isForbidden } from './errors.ts';

type WorkloadObject = V1Deployment | V1StatefulSet | V1DaemonSet;

export interface Workload {
  ref: WorkloadRef;
  containers: ContainerIndex;
  /** Those of the pod template. */
  resources: Resources;
  /** As the server sent it, with any fields that this program has never heard of. */
  object: WorkloadObject;
}

export interface WorkloadWrite extends Pick<CallOptions, 'dryRun' | 'signal'> {
  changes: readonly Change[];
  annotations: Record<string, string>;
}

/** Reads and writes one workload with whichever verbs RBAC grants. */
export class WorkloadClient {
  readonly #api: Api;
  readonly #ref: WorkloadRef;
  readonly #reading = new Alternatives();
  readonly #writing = new Alternatives();

  constructor(api: Api, ref: WorkloadRef) {
    this.#api = api;
    this.#ref = ref;
  }

  async read(): Promise<Workload> {
    const object = await this.#reading.run(
      () => this.#call('get', {}),
      // cpvpa's role has `patch` and no `get`; an empty dry run returns the object all the same.
      () => this.#call('patch', { body: {}, dryRun: true }),
    );
    return this.#describe(object);
  }

  /** Returns the workload as it was stored. Fails with 409 if it has changed since it was read. */
  async write(
    { object, containers }: Workload,
    { changes, annotations, ...options }: WorkloadWrite,
  ): Promise<Workload> {
    const stored = await this.#writing.run(
      () => {
        const metadata = { resourceVersion: object.metadata?.resourceVersion, annotations };
        const body = { metadata, spec: { template: { spec: specPatch(containers, changes) } } };
        return this.#call('patch', { ...options, body });
      },
      () => {
        const metadata = {
          ...object.metadata,
          annotations: { ...object.metadata?.annotations, ...annotations },
        };
        const template = object.spec?.template;
        const spec = editedSpec(template?.spec, changes);
        const body = { ...object, metadata, spec: { ...object.spec, template: { ...template, spec } } };
        return this.#call('update', { ...options, body });
      },
    );
    return this.#describe(stored);
  }

  #describe(object: WorkloadObject): Workload {
    const spec = object.spec?.template.spec;
    return {
      ref: this.#ref,
      containers: indexContainers(spec),
      resources: resourcesOf(containersOf(spec)),
      object,
    };
  }

  #call(verb: 'get' | 'patch' | 'update', options: CallOptions): Promise<WorkloadObject> {
    return this.#api.object(workloadCall(verb, this.#ref), options);
  }
}

/** Two ways to do one thing. The one that RBAC allowed last goes first, so the audit log sees one 403 at most. */
class Alternatives {
  #fallbackFirst = false;

  async run<T>(usual: () => Promise<T>, fallback: () => Promise<T>): Promise<T> {
    const denials = new Map<() => Promise<T>, unknown>();
    for (const way of this.#fallbackFirst ? [fallback, usual] : [usual, fallback]) {
      this.#fallbackFirst = way === fallback;
      try {
        return await way();
      } catch (error) {
        if (!isForbidden(error)) throw error;
        denials.set(way, error);
      }
    }
    this.#fallbackFirst = false;
    throw denials.get(usual);
  }
}

/** The workload's label selector in the syntax of a query. */
export function selectorOf({ object }: Workload): string {
  const { matchLabels = {}, matchExpressions = [] }: V1LabelSelector = object.spec?.selector ?? {};
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',');
}

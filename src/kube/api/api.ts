import type { V1Status } from '@kubernetes/client-node';
import type { WorkloadRef } from '../../sizing/resources.ts';
import type { Agent, Request } from '../../transport/agent.ts';
import { type BodyReader, badBody, jsonReader } from '../../transport/body.ts';
import { StatusError } from '../../transport/failure.ts';
import { type ApiCall, type ResourceCall, type ResourceType, workloadType } from './calls.ts';
import { ApiError } from './errors.ts';

export const FIELD_MANAGER = 'pod-nanny';

export interface CallOptions {
  query?: Record<string, string | number | undefined>;
  /** The rest of the path, for a proxy. */
  below?: string;
  headers?: Record<string, string>;
  body?: object;
  /** By default a strategic merge patch, which a custom resource does not take. */
  patchType?: 'merge' | 'apply';
  /** Ask for objects' metadata alone. */
  metadataOnly?: boolean | undefined;
  /** Have the server check a write and store nothing. */
  dryRun?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

const METHODS = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
} as const;

const PATCH_TYPES = {
  strategic: 'strategic-merge-patch+json',
  merge: 'merge-patch+json',
  apply: 'apply-patch+yaml',
};

/** Sends an `ApiCall` as an HTTP request, and turns a refusal into an `ApiError`. */
export class Api {
  /** The custom resources that discovery has found, by `PLURAL.GROUP`. */
  readonly discovered = new Map<string, ResourceType>();
  readonly #agent: Agent;

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  typeOf(kind: WorkloadRef['kind']): ResourceType {
    return this.discovered.get(kind) ?? workloadType(kind);
  }

  /** An object or list, which must be of the kind that was asked for. */
  object<T>(call: ResourceCall, options: CallOptions = {}): Promise<T> {
    const suffix = call.verb === 'list' ? 'List' : '';
    const kinds = [(call.answerKind ?? call.type.kind) + suffix, `PartialObjectMetadata${suffix}`];
    return this.read(call, options, () =>
      jsonReader((value) => {
        const { kind = '', metadata } = (value ?? {}) as { kind?: string; metadata?: object };
        if (!kinds.includes(kind) || !metadata) throw badBody(`is not a ${kinds[0]}`);
        return value as T;
      }),
    );
  }

  read<T>(call: ApiCall, options: CallOptions, openReader: () => BodyReader<T>): Promise<T> {
    return this.#agent.request(toRequest(call, options, openReader)).catch(explain(call));
  }

  stream<T>(
    call: ResourceCall,
    options: CallOptions & { timeoutMs: number },
    openReader: () => BodyReader<T>,
  ): Promise<T> {
    return this.#agent.stream(toRequest(call, options, openReader), options.timeoutMs).catch(explain(call));
  }
}

function toRequest<T>(call: ApiCall, options: CallOptions, openReader: () => BodyReader<T>): Request<T> {
  const { body, metadataOnly, dryRun, signal } = options;
  const query = Object.entries({
    ...options.query,
    fieldManager: body && call.verb !== 'delete' && FIELD_MANAGER,
    dryRun: dryRun && 'All',
  })
    .flatMap(([name, value]) => (value ? [`${name}=${encodeURIComponent(value)}`] : []))
    .join('&');
  const partial = `application/json;as=PartialObjectMetadata${call.verb === 'list' ? 'List' : ''};g=meta.k8s.io;v=v1`;
  const headers: Record<string, string> = {
    ...options.headers,
    accept: 'url' in call ? '*/*' : metadataOnly ? `${partial},application/json` : 'application/json',
  };
  if (body)
    headers['content-type'] =
      `application/${call.verb === 'patch' ? PATCH_TYPES[options.patchType ?? 'strategic'] : 'json'}`;
  return {
    method: METHODS[call.verb],
    path: pathOf(call) + (options.below ?? '') + (query && `?${query}`),
    headers,
    body: body && JSON.stringify(body),
    readOnly: dryRun,
    openReader,
    signal,
  };
}

function pathOf(call: ApiCall): string {
  if ('url' in call) return call.url;
  const { type, namespace, name, subresource } = call;
  const segments = [namespace && 'namespaces', namespace, type.plural, name, subresource];
  const root = type.group ? `/apis/${type.group}/${encodeURIComponent(type.version ?? 'v1')}` : '/api/v1';
  return root + segments.map((segment) => (segment ? `/${encodeURIComponent(segment)}` : '')).join('');
}

const explain = (call: ApiCall) => (error: unknown) => {
  throw error instanceof StatusError
    ? new ApiError(call, error.status, statusIn(error.body) ?? error.body, error.retryAfterMs)
    : error;
};

function statusIn(body: string): V1Status | undefined {
  try {
    const value = JSON.parse(body);
    return value.kind === 'Status' ? value : undefined;
  } catch {
    // Only the start of a long answer is kept, and a webhook's denial can be very long.
    const [, message] =
      /^\{\s*"kind":\s*"Status".*?"message":\s*"((?:[^"\\]|\\[^u]|\\u[\da-f]{4}){0,1000})/s.exec(body) ?? [];
    return message ? { message: message.replace(/\\(["\\/])/g, '$1') } : undefined;
  }
}

// Reaches a Prometheus at its URL, or as a Service behind the API server's proxy.
import type { Flags } from '../../config/flags/flags.ts';
import { ConfigError } from '../../config/problems.ts';
import { Api } from '../../kube/api/api.ts';
import { type ApiCall, SERVICES } from '../../kube/api/calls.ts';
import { ApiError } from '../../kube/api/errors.ts';
import { jsonReader } from '../../transport/body.ts';
import { endpointAt } from '../../transport/kubeconfig/plain-endpoint.ts';
import { clip } from '../../util/text.ts';
import { agentFor, connect } from '../connect.ts';

export interface Prometheus {
  /** It has no credentials in it. */
  name: string;
  queryRange(query: Record<string, string>): Promise<unknown>;
}

export class PrometheusError extends Error {
  override readonly name = 'PrometheusError';
}

const PATH = '/api/v1/query_range';
const SERVICE = /^([a-z\d-]+)\/(?:(?:services?|svc)\/)?((?:https?:)?[a-z\d-]+(?::[a-z\d-]+)?)$/;

export async function findPrometheus(place: string, flags: Flags, version: string): Promise<Prometheus> {
  const url = /^https?:\/\//i.test(place) ? URL.parse(place) : undefined;
  const [, first, service] = SERVICE.exec(place) ?? [];
  if (url) {
    const api = new Api(agentFor(endpointAt(url, process.env), flags, version));
    return client(url.origin + url.pathname.replace(/\/$/, ''), api, { verb: 'get', url: '' });
  }
  // The text is not quoted, since it may hold a password.
  if (!first || !service)
    throw new ConfigError(
      '--prometheus: is neither a URL nor a Service; write it like http://localhost:9090 or monitoring/prometheus-k8s:web',
    );
  const { api, namespace } = await connect(flags, version);
  const call = {
    verb: 'get',
    type: SERVICES,
    namespace: /^(services?|svc)$/.test(first) ? namespace : first,
    name: service,
    subresource: 'proxy',
  } as const;
  return client(`the Service ${call.namespace}/${service}`, api, call);
}

const client = (name: string, api: Api, call: ApiCall): Prometheus => ({
  name,
  queryRange: (query) =>
    api
      .read(call, { query, below: PATH }, () => jsonReader((value) => value))
      .catch((error) => {
        if (!(error instanceof ApiError))
          throw new PrometheusError(`${name} cannot be read: ${error.message}`);
        // What is not text is a Status of the API server's, which explains itself.
        if (error.text === undefined) throw error;
        const [, said = error.text.trim()] = /"error":"(.*)"/.exec(error.text) ?? [];
        throw new PrometheusError(`${name} answered with ${error.code}: ${clip(said, 300)}`);
      }),
});

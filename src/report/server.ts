import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import type { Address } from '../config/values/values.ts';
import { CONTENT_TYPE, expose } from './exposition.ts';
import type { Health } from './health.ts';
import type { Metrics } from './metrics.ts';

interface Reply {
  status: number;
  body: string | Iterable<string>;
  type?: string;
}

export type Routes = Map<string, () => Reply>;

export function healthRoutes(health: Health): Routes {
  const verdict = (problem: string | undefined, status: number) =>
    problem ? { status, body: `${problem}\n` } : { status: 200, body: 'OK' };
  const live = () => verdict(health.whyUnhealthy(), 500);
  return new Map([
    ['/health-check', live],
    ['/healthz', live],
    ['/last-poll', () => verdict(health.whyLastPollFailed(), 500)],
    ['/readyz', () => verdict(health.whyUnready(), 503)],
  ]);
}

export const metricsRoutes = ({ families }: Metrics): Routes =>
  new Map([['/metrics', () => ({ status: 200, body: expose(families), type: CONTENT_TYPE })]]);

/** Listens until the process ends, and returns the port. */
export async function serve({ host, port }: Address, routes: Routes): Promise<number> {
  const server = createServer({ requestTimeout: 10_000, headersTimeout: 10_000 }, (request, response) => {
    const route = routes.get(request.url?.split('?')[0] ?? '');
    const reply: Reply = route ? route() : { status: 404, body: `try ${[...routes.keys()].join(', ')}\n` };
    response.writeHead(reply.status, { 'content-type': reply.type ?? 'text/plain; charset=utf-8' });
    if (typeof reply.body === 'string') response.end(reply.body);
    // Each chunk is made only when the client has taken the last. If it hangs up, the rest is never made.
    else pipeline(reply.body, response, () => {});
  });
  await once(server.setTimeout(120_000).listen({ host, port }), 'listening');
  return (server.address() as AddressInfo).port;
}

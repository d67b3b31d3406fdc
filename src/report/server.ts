import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Address } from '../config/values.ts';
import type { Health } from './health.ts';
import type { Metrics } from './metrics.ts';

interface Reply {
  status: number;
  body: string;
  type?: string;
}

export type Routes = Map<string, () => Reply | Promise<Reply>>;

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

export const metricsRoutes = ({ registry }: Metrics): Routes =>
  new Map([
    ['/metrics', async () => ({ status: 200, body: await registry.metrics(), type: registry.contentType })],
  ]);

/** Listens until the process ends, and returns the port. */
export async function serve({ host, port }: Address, routes: Routes): Promise<number> {
  const server = createServer(
    { requestTimeout: 10_000, headersTimeout: 10_000 },
    async (request, response) => {
      const route = routes.get(request.url?.split('?')[0] ?? '');
      const reply: Reply = route
        ? await route()
        : { status: 404, body: `try ${[...routes.keys()].join(', ')}\n` };
      response
        .writeHead(reply.status, { 'content-type': reply.type ?? 'text/plain; charset=utf-8' })
        .end(reply.body);
    },
  );
  await once(server.setTimeout(120_000).listen({ host, port }), 'listening');
  return (server.address() as AddressInfo).port;
}

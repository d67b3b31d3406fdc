// Opens the ports before the rest of the program is loaded, since on a small share of a CPU that takes seconds.
import type { Flags } from '../../config/flags/flags.ts';
import { pollPeriodMsOf } from '../../config/flags/from-flags.ts';
import { CONFIGURATION, Health } from '../../report/health.ts';
import type { Log } from '../../report/log.ts';
import { createMetrics, type Metrics } from '../../report/metrics.ts';
import { healthRoutes, metricsRoutes, serve } from '../../report/server.ts';
import { messageOf } from '../../util/errors.ts';

export interface Listening {
  health: Health;
  metrics: Metrics;
  /** Tells how it went, once there is a log. False if a port that was named by a flag cannot be bound. */
  report(log: Log): boolean;
}

export async function listen(flags: Flags, version: string): Promise<Listening> {
  const health = new Health({
    pollPeriodMs: pollPeriodMsOf(flags),
    requestTimeoutMs: flags['request-timeout'],
  });
  health.expect(CONFIGURATION);
  const metrics = createMetrics(version);
  const lines: { level: 'debug' | 'info' | 'warn' | 'error'; message: string; fields: object }[] = [];
  for (const { flag, address, routes } of flags.once ? [] : listenersOf(flags, health, metrics)) {
    if (!address) continue;
    const paths = [...routes.keys()];
    try {
      const port = await serve(address, routes);
      const message = `serving ${paths.join(', ')} on port ${port}`;
      lines.push({ level: address.port === 0 ? 'info' : 'debug', message, fields: { port, paths } });
    } catch (error) {
      const message = `cannot serve ${paths.join(', ')}: ${messageOf(error)}; choose another --${flag}`;
      lines.push({ level: flags.given.has(flag) ? 'error' : 'warn', message, fields: {} });
    }
  }
  return {
    health,
    metrics,
    report(log) {
      for (const { level, message, fields } of lines) log[level](fields, message);
      return lines.every(({ level }) => level !== 'error');
    },
  };
}

function listenersOf(flags: Flags, health: Health, metrics: Metrics) {
  const probes = {
    flag: 'healthcheck-address',
    address: flags['healthcheck-address'],
    routes: healthRoutes(health),
  } as const;
  const scrapes = {
    flag: 'address',
    address: flags['expose-metrics'] ? flags.address : null,
    routes: metricsRoutes(metrics),
  } as const;
  const shared = probes.address?.port && JSON.stringify(probes.address) === JSON.stringify(scrapes.address);
  if (!shared) return [probes, scrapes];
  const routes = new Map([...probes.routes, ...scrapes.routes]);
  return [{ ...(flags.given.has('address') ? scrapes : probes), routes }];
}

import type { Flags } from '../../config/flags/flags.ts';
import type { Outlets } from '../../report/outlets.ts';
import { healthRoutes, metricsRoutes, serve } from '../../report/server.ts';
import { messageOf } from '../../util/errors.ts';

/** Opens the ports that the flags ask for. False if one that was named by a flag cannot be bound. */
export async function listen(flags: Flags, { health, metrics, log }: Outlets): Promise<boolean> {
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
  const listeners = shared
    ? [
        {
          ...(flags.given.has('address') ? scrapes : probes),
          routes: new Map([...probes.routes, ...scrapes.routes]),
        },
      ]
    : [probes, scrapes];

  for (const { flag, address, routes } of listeners) {
    if (!address) continue;
    const paths = [...routes.keys()];
    try {
      const port = await serve(address, routes);
      log[address.port === 0 ? 'info' : 'debug'](`serving ${paths.join(', ')} on port ${port}`, {
        port,
        paths,
      });
    } catch (error) {
      const problem = `cannot serve ${paths.join(', ')}: ${messageOf(error)}; choose another --${flag}`;
      log[flags.given.has(flag) ? 'error' : 'warn'](problem);
      if (flags.given.has(flag)) return false;
    }
  }
  return true;
}

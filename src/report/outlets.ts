import { Health } from './health.ts';
import type { Log } from './log.ts';
import { createMetrics, type Metrics } from './metrics.ts';
import { QuietLog } from './quiet-log.ts';

/** Everywhere that the nanny says how it is doing. */
export interface Outlets {
  log: Log;
  quietLog: QuietLog;
  metrics: Metrics;
  health: Health;
  /** The targets that are failing for a cause that they share, such as a server that throttles them all. */
  affectedByOutage: Set<string>;
}

export function createOutlets(
  log: Log,
  version: string,
  times: ConstructorParameters<typeof Health>[0],
): Outlets {
  return {
    log,
    quietLog: new QuietLog(log),
    metrics: createMetrics(version),
    health: new Health(times),
    affectedByOutage: new Set(),
  };
}

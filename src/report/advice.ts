// What a look at the present use says of a formula that learns nothing.
import type { UsageView } from '../planner/model/observation.ts';
import type { ValueStatus } from '../planner/model/status.ts';
import type { Target } from '../sizing/policy.ts';
import { asNumber, formatRoughly } from '../sizing/quantity.ts';

const NEARLY_TOO_LOW = 0.85;
const FAR_TOO_HIGH = { share: 0.25, leastWaste: { memory: 128 * 2 ** 20, cpu: 0.5 } };
const STALE_MS = 5 * 60_000;

export function adviceOn(
  { rules }: Target,
  values: readonly ValueStatus[],
  { samples }: UsageView,
  now: number,
): string[] {
  return rules.flatMap(({ container, resource, learn }) => {
    const isOwn = (one: { container: string; resource: string }) =>
      one.container === container && one.resource === resource;
    const use = samples
      .filter((sample) => isOwn(sample) && Math.abs(now - sample.at) < STALE_MS)
      .reduce((most, { amount }) => Math.max(most, asNumber(amount)), 0);
    if (learn || use === 0) return [];
    const [request = 0, limit = 0] = ['requests', 'limits'].map((field) =>
      asNumber(values.find((value) => isOwn(value) && value.field === field)?.wanted ?? 0n),
    );
    const remark = (verdict: string, amount: number, mode: string) =>
      `the formula for ${resource} of ${container} is ${verdict}: it gives ${formatRoughly(amount, resource)}, and ${formatRoughly(use, resource)} is in use now. See pod_nanny recommend, or add learn: ${mode}`;
    const bound = limit || (resource === 'memory' ? request : 0);
    if (bound > 0 && use >= NEARLY_TOO_LOW * bound)
      return remark(use > bound ? 'too low' : 'nearly too low', bound, 'up');
    const isWasteful = request - use >= FAR_TOO_HIGH.leastWaste[resource === 'cpu' ? 'cpu' : 'memory'];
    return isWasteful && use <= FAR_TOO_HIGH.share * request ? remark('far too high', request, 'both') : [];
  });
}

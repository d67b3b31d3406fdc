import { crc32 } from 'node:zlib';
import { slotsOf, type Target } from '../sizing/policy.ts';
import { type Resources, slotKey } from '../sizing/resources.ts';
import { memoize } from '../util/memoize.ts';

// These are stored in annotations: changing what they hash makes running nannies forget their fights.
export const fingerprintOf = (lines: string[]) =>
  crc32(lines.sort().join('\n')).toString(16).padStart(8, '0');

/** Equal for two pods that have the same values in the slots that the target manages. */
export const resourcesFingerprint = (target: Target, resources: Resources): string =>
  fingerprintOf(slotsOf(target).map((slot) => `${slotKey(slot)}=${resources.get(slotKey(slot))}`));

/** Equal for two nannies that ask for the same sizes at the same counts. */
export const policyFingerprint = memoize(({ rules, estimator }: Target): string =>
  fingerprintOf(
    [estimator, ...rules].map((part) =>
      JSON.stringify(part, (_, value) => (typeof value === 'bigint' ? `${value}` : value)),
    ),
  ),
);

/** Equal for two nannies that count the same nodes. */
export const countingFingerprint = ({ nodes }: Target): string =>
  fingerprintOf([
    `selector ${nodes.selector}`,
    nodes.cores,
    ...nodes.skip,
    ...nodes.skipTaints.map((key) => `taint ${key}`),
  ]);

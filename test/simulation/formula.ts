// What the manual says that a formula gives, worked out without the product's code, so that a referee can judge that code.
// It knows the formulas that the scenes use: a base, an amount for so many nodes, bounds, and a limit that is a multiple.
import { larger, ONE, smaller } from '../../src/sizing/quantity.ts';
import { slotKey } from '../../src/sizing/resources.ts';

function valueAt({ request, limit }, field, nodes) {
  const { base, terms, min: least = 0n, max: most } = request;
  const sum = terms.reduce((total, { amount, per }) => total + amount * BigInt(Math.ceil(nodes / per)), base);
  const times = field === 'requests' ? 1n : limit.kind === 'learn' ? 3n : limit.ratio / ONE;
  const value = larger(sum, least) * times;
  return most === undefined ? value : smaller(value, most);
}

function rangeOf(estimator, at, nodes) {
  if (estimator.kind === 'band') {
    const [lowest, raiseTo, lowerTo, highest] = [
      -estimator.acceptanceOffset,
      -estimator.recommendationOffset,
      estimator.recommendationOffset,
      estimator.acceptanceOffset,
    ].map((percent) => at(nodes + Math.sign(percent) * Math.ceil((nodes * Math.abs(percent)) / 100)));
    return { lowest, raiseTo, lowerTo, highest };
  }
  let sizedFor = estimator.kind === 'exponential' ? estimator.minClusterSize : nodes;
  while (sizedFor < nodes) sizedFor = Math.floor(1.5 * sizedFor);
  const value = at(sizedFor);
  const percent = (share) => (value * BigInt(share)) / 100n;
  const { threshold } = estimator;
  return threshold === undefined
    ? { lowest: value, raiseTo: value, lowerTo: value, highest: value }
    : { lowest: percent(100 - threshold), raiseTo: value, lowerTo: value, highest: percent(101 + threshold) };
}

/** By the key of each managed value: what is tolerated, and where a resize up or down goes. */
export function rangesAt(target, nodes) {
  const ranges = new Map();
  for (const rule of target.rules) {
    for (const field of rule.limit.kind === 'keep' ? ['requests'] : ['limits', 'requests']) {
      const range = rangeOf(
        rule.estimator ?? target.estimator,
        (count) => valueAt(rule, field, count),
        nodes,
      );
      ranges.set(slotKey({ ...rule, field }), range);
    }
  }
  return ranges;
}

import { expect, test } from 'vitest';
import { confine } from '../../../src/sizing/confine.ts';
import { MI } from '../../simulation/sizes.ts';

const SLOTS = ['requests', 'limits'].map((field) => ({ container: 'main', field, resource: 'memory' }));
const LAYOUT = { together: ['main', 'side'], alone: [] };
const mebibytes = (amount) => BigInt(amount) * MI;
const pod = ([request, limit]) =>
  new Map(
    Object.entries({ 'main requests': request, 'main limits': limit, 'side requests': 10, 'side limits': 20 })
      .filter(([, amount]) => amount)
      .map(([key, amount]) => [`${key}.memory`, mebibytes(amount)]),
  );
const most = (amount) => ({ max: { requests: mebibytes(amount), limits: mebibytes(amount) } });
const TWICE = { maxRatio: 2_000_000_000n };

test.each([
  ['a maximum', 2, [300, 600], most(400), [300, 400]],
  ['a minimum', 2, [10, 10], { min: mebibytes(64) }, [64, 64]],
  ['a ratio lowers a managed limit', 2, [100, 500], TWICE, [100, 200]],
  ['a ratio raises the request under a kept limit', 1, [100, 500], TWICE, [250, 500]],
  [
    'a default limit holds a request that has none',
    1,
    [500],
    { defaults: { limits: mebibytes(128) } },
    [128],
  ],
  ["a pod's maximum counts the other containers", 2, [500, 500], { scope: 'pod', ...most(400) }, [380, 380]],
  ["a pod's minimum", 2, [10, 10], { scope: 'pod', min: mebibytes(100) }, [90, 90]],
  ["a pod's ratio", 2, [90, 500], { scope: 'pod', ...TWICE }, [90, 180]],
  ['another resource', 2, [500, 500], { resource: 'cpu', ...most(1) }, [500, 500]],
])('%s', (_, managed, wanted, allowance, allowed) => {
  const allowances = [{ source: 'it', scope: 'container', resource: 'memory', max: {}, ...allowance }];
  expect(confine(pod(wanted), pod([50, 50]), SLOTS.slice(0, managed), LAYOUT, allowances).resources).toEqual(
    pod(allowed),
  );
});

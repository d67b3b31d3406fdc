import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatQuantity, LARGEST, ONE, parseQuantity, roundUp } from '../../../src/sizing/quantity.ts';

const SEED = { seed: 1, numRuns: 500 };

test.each([
  ['0', 0n],
  ['1', ONE],
  ['+1', ONE],
  ['-1.5', -1_500_000_000n],
  ['.5', ONE / 2n],
  ['5.', 5n * ONE],
  ['0.5m', 500_000n],
  ['40500u', 40_500_000n],
  ['3n', 3n],
  ['0.1n', 1n],
  ['1.5Ki', 1536n * ONE],
  ['1Ei', 2n ** 60n * ONE],
  ['1E', 10n ** 18n * ONE],
  ['1e3', 1000n * ONE],
  ['1E-3', 1_000_000n],
  ['9007199254740993', 9_007_199_254_740_993n * ONE],
])('%s is read exactly', (text, nanos) => expect(parseQuantity(text)).toBe(nanos));

test.each([
  '',
  '.',
  'm',
  'Mi',
  '1K',
  '1mi',
  '1 Mi',
  '1MB',
  '1e',
  '1e1.5',
  '1,5',
  '0x10',
  '--1',
  '1e999999999',
  '9'.repeat(1e5),
])('case %# is no quantity', (text) => expect(parseQuantity(text)).toBeUndefined());

test.each([
  ['1.5', 'cpu', '1500m'],
  ['2000', 'cpu', '2000'],
  ['67108864', 'memory', '64Mi'],
  ['2e8', 'memory', '200M'],
  ['1001', 'memory', '1001'],
])('%s of %s is written %s', (text, resource, spelt) =>
  expect(formatQuantity(parseQuantity(text), resource)).toBe(spelt),
);

test('sizes round up to millicores and bytes', () => {
  expect(roundUp(parseQuantity('40.5m'), 'cpu')).toBe(parseQuantity('41m'));
  expect(roundUp(parseQuantity('1001m'), 'memory')).toBe(2n * ONE);
});

test('every quantity survives a round trip', () => {
  const roundish = fc.tuple(
    fc.bigInt(0n, 99_999n),
    fc.constantFrom(1n, 10n ** 6n, ONE, ONE * 1024n, ONE << 30n, ONE * 10n ** 6n),
  );
  const quantity = fc.oneof(
    fc.bigInt(0n, LARGEST),
    roundish.map(([amount, unit]) => amount * unit),
  );
  return fc.assert(
    fc.property(
      quantity,
      fc.constantFrom('cpu', 'memory'),
      (value, resource) => parseQuantity(formatQuantity(value, resource)) === value,
    ),
    SEED,
  );
});

test('quantities order as their numbers do, in any spelling', () => {
  const scales = {
    m: 1n,
    '': 1000n,
    k: 10n ** 6n,
    Ki: 1_024_000n,
    M: 10n ** 9n,
    Mi: 1_048_576_000n,
    e2: 100_000n,
  };
  const spelling = fc.tuple(fc.bigInt(0n, 5000n), fc.constantFrom(...Object.keys(scales)));
  return fc.assert(
    fc.property(spelling, spelling, ([a, aSuffix], [b, bSuffix]) => {
      expect(parseQuantity(a + aSuffix) < parseQuantity(b + bSuffix)).toBe(
        a * scales[aSuffix] < b * scales[bSuffix],
      );
    }),
    SEED,
  );
});

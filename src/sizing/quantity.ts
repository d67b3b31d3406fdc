/** A Kubernetes quantity in billionths of a unit, which is the API server's own precision. */
export type Quantity = bigint;

export const ONE: Quantity = 1_000_000_000n;
export const MILLI: Quantity = 1_000_000n;
/** The server stores no quantity beyond a signed 64-bit count of units. */
export const LARGEST: Quantity = (2n ** 63n - 1n) * ONE;

const BINARY_SUFFIXES = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
// The digit limits keep `1e999999999` from becoming a gigabyte of bigint.
const SYNTAX =
  /^([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE]i)|[eE]([+-]?\d{1,2})|([numkMGTPE]?))$/;

/** Reads the API server's syntax and, as it does, rounds away from zero at nano. */
export function parseQuantity(text: string): Quantity | undefined {
  const match = SYNTAX.exec(text);
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, exponent, decimal = ''] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? BINARY_SUFFIXES.indexOf(binary) + 1 : 0);
  const power = 3 * DECIMAL_SUFFIXES.indexOf(decimal) + Number(exponent ?? 0) - fraction.length;
  const magnitude = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  return sign === '-' ? -magnitude : magnitude;
}

/** The largest unit first. */
const SPELLINGS = [
  ...DECIMAL_SUFFIXES.map((suffix, index) => ({ suffix, unit: 1000n ** BigInt(index) })),
  ...BINARY_SUFFIXES.map((suffix, index) => ({ suffix, unit: ONE << BigInt(10 * index + 10) })),
].sort((a, b) => (a.unit > b.unit ? -1 : 1));

/** Spells a quantity exactly, the way people write that resource: `1500m` of CPU, `64Mi` of anything else. */
export function formatQuantity(quantity: Quantity, resource: string): string {
  if (quantity === 0n) return '0';
  const spelling = SPELLINGS.find(
    ({ unit }) => (resource !== 'cpu' || unit <= ONE) && quantity % unit === 0n,
  );
  return `${quantity / (spelling?.unit ?? 1n)}${spelling?.suffix}`;
}

/** Spells an amount for a person, to two or three digits: `3.9Gi`, `412Mi`, `250m`. */
export function formatRoughly(amount: number, resource: string): string {
  const round = (value: number) => Number(value.toFixed(value < 10 ? 1 : 0));
  if (resource === 'cpu') return amount < 1 ? `${round(amount * 1000)}m` : `${round(amount)}`;
  const power = Math.min(Math.floor(Math.log2(Math.max(amount, 1)) / 10), BINARY_SUFFIXES.length);
  return `${round(amount / 1024 ** power)}${BINARY_SUFFIXES[power - 1] ?? ''}`;
}

/** Rounds up to what a container can be given: whole millicores, or whole bytes. */
export function roundUp(quantity: Quantity, resource: string): Quantity {
  const grain = resource === 'cpu' ? MILLI : ONE;
  return divideUp(quantity, grain) * grain;
}

export const divideUp = (dividend: bigint, divisor: bigint): bigint => (dividend + divisor - 1n) / divisor;
export const larger = (a: Quantity, b: Quantity): Quantity => (a > b ? a : b);
export const smaller = (a: Quantity, b: Quantity): Quantity => (a < b ? a : b);

/** What use is measured and learnt sizes are given in: millicores, or mebibytes. */
export const grainOf = (resource: string): Quantity => (resource === 'cpu' ? MILLI : ONE << 20n);
export const inGrains = (quantity: Quantity, resource: string): number =>
  Number(quantity) / Number(grainOf(resource));
export const ofGrains = (grains: number, resource: string): Quantity =>
  smaller(BigInt(Math.ceil(Math.min(grains, Number.MAX_SAFE_INTEGER))) * grainOf(resource), LARGEST);

/** In cores or bytes, and not exact. */
export const asNumber = (quantity: Quantity): number => Number(quantity) / Number(ONE);

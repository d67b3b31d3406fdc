// The parts of the annotation, as JSON and as values. Anyone who may write the workload can write them.
import * as v from 'valibot';
import { type Counts, UNITS } from '../../sizing/policy.ts';
import { formatQuantity, parseQuantity, type Quantity } from '../../sizing/quantity.ts';
import { type Change, parseSlotKey, type Size, type Slot, slotKey } from '../../sizing/resources.ts';
import { isMapping } from '../../util/mapping.ts';

export const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const hash = v.pipe(v.string(), v.regex(/^[\da-f]{8}$/));
export const slot = v.pipe(v.string(), v.transform(parseSlotKey), v.custom<Slot>(Boolean));

/** null is a value that is not set. */
export const amount = v.pipe(
  v.nullable(v.pipe(v.string(), v.transform(parseQuantity), v.bigint(), v.minValue(0n))),
  v.transform((value) => value ?? undefined),
);

export const entries = v.pipe(
  v.custom<object>(isMapping),
  v.transform((mapping): unknown[] => Object.entries(mapping)),
);

export const entriesOf = <Entry>(entry: v.GenericSchema<unknown, Entry>) => v.pipe(entries, v.array(entry));

/** `{"main limits.memory": "128Mi"}` */
export const size = v.pipe(
  entriesOf(v.tuple([slot, amount])),
  v.transform((pairs): Size => new Map(pairs.map(([one, value]) => [slotKey(one), value]))),
);

/** `{"main limits.memory": ["64Mi", "128Mi"]}` */
export const changes = v.pipe(
  entriesOf(v.tuple([slot, v.strictTuple([amount, amount])])),
  v.transform((pairs) => pairs.map(([one, [from, to]]): Change => ({ ...one, from, to }))),
);

export const counts = v.fallback(
  v.pipe(
    entriesOf(v.tuple([v.picklist(UNITS), count])),
    v.transform((pairs): Counts => Object.fromEntries(pairs)),
  ),
  {},
);

export const formatAmount = (value: Quantity | undefined, resource: string): string | null =>
  value === undefined ? null : formatQuantity(value, resource);

export const formatSize = (values: Size): object =>
  Object.fromEntries(
    [...values].map(([key, value]) => [key, formatAmount(value, parseSlotKey(key)?.resource ?? '')]),
  );

export const formatChanges = (list: readonly Change[]): object | undefined =>
  unlessEmpty(
    Object.fromEntries(
      list.map((one) => [slotKey(one), [one.from, one.to].map((value) => formatAmount(value, one.resource))]),
    ),
  );

export const unlessEmpty = <T extends object>(part: T): T | undefined =>
  Object.keys(part).length > 0 ? part : undefined;

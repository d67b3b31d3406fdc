// The parts of the annotation, as JSON and as values. Anyone who may write the workload can write them.
import * as v from 'valibot';
import { type Counts, UNITS } from '../../sizing/policy.ts';
import { formatQuantity, LARGEST, parseQuantity, type Quantity } from '../../sizing/quantity.ts';
import { type Change, parseSlotKey, type Size, type Slot, slotKey } from '../../sizing/resources.ts';
import { isMapping } from '../../util/mapping.ts';

const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
/** A larger one is read as this, so that adding to it can never make it unreadable. */
export const count = v.pipe(
  whole,
  v.transform((value) => Math.min(value, 1e9)),
);
export const time = v.pipe(whole, v.maxValue(Date.UTC(9999, 0)));
/** Of a container, and perhaps of one of its values. None of its characters takes an escape in JSON. */
export const key = v.pipe(v.string(), v.regex(/^[\w ./-]{1,400}$/));

export const MAX_WHY_LENGTH = 400;
export const why = v.pipe(
  v.string(),
  v.transform((text) => text.slice(0, MAX_WHY_LENGTH)),
);
const MAX_ENTRIES = 1000;
export const list = v.pipe(v.array(v.unknown()), v.maxLength(MAX_ENTRIES));
export const hash = v.pipe(v.string(), v.regex(/^[\da-f]{8}$/));
export const slot = v.pipe(key, v.transform(parseSlotKey), v.custom<Slot>(Boolean));

/** null is a value that is not set. */
export const amount = v.pipe(
  v.nullable(v.pipe(v.string(), v.transform(parseQuantity), v.bigint(), v.minValue(0n), v.maxValue(LARGEST))),
  v.transform((value) => value ?? undefined),
);

export const entries = v.pipe(
  v.custom<object>(isMapping),
  v.transform((mapping): unknown[] => Object.entries(mapping)),
  v.maxLength(MAX_ENTRIES),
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

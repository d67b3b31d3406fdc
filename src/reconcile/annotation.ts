// The stored state as text. docs/architecture.md describes the format, which every later release must read.
import * as v from 'valibot';
import { LONGEST_BOUND_MS } from '../planner/bounds.ts';
import { NOTHING_STORED, type StoredState } from '../planner/state.ts';
import { type Counts, UNITS } from '../sizing/policy.ts';
import { formatQuantity, parseQuantity, type Quantity } from '../sizing/quantity.ts';
import { type Change, parseSlotKey, type Slot, slotKey } from '../sizing/resources.ts';
import { isMapping } from '../util/mapping.ts';

export const ANNOTATION = 'pod-nanny/resizes';

const VERSION = 1;
const MAX_LENGTH = 65_536;
const MAX_WHY_LENGTH = 400;
const CLOCK_SKEW_MS = 5 * 60_000;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const hash = v.pipe(v.string(), v.regex(/^[\da-f]{8}$/));
const amount = v.nullable(v.pipe(v.string(), v.transform(parseQuantity), v.bigint(), v.minValue(0n)));
const slot = v.pipe(v.string(), v.transform(parseSlotKey), v.custom<Slot>(Boolean));

// Anyone who may write the workload can write the annotation, so whatever is damaged is left out, and the rest is kept.
const orNothing = <Schema extends v.GenericSchema>(schema: Schema) =>
  v.fallback(v.optional(schema), undefined);
const listOf = <Schema extends v.GenericSchema>(item: Schema) =>
  v.fallback(
    v.pipe(
      v.array(orNothing(item)),
      v.transform((items) => items.filter((one) => one !== undefined)),
    ),
    [],
  );
const entriesOf = <Key, Value>(key: v.GenericSchema<string, Key>, value: v.GenericSchema<unknown, Value>) =>
  v.fallback(
    v.pipe(v.custom<object>(isMapping), v.transform(Object.entries), listOf(v.tuple([key, value]))),
    [],
  );

const changes = v.pipe(
  entriesOf(slot, v.strictTuple([amount, amount])),
  v.transform((entries) =>
    entries.length > 0
      ? entries.map(([one, [from, to]]): Change => ({ ...one, from: from ?? undefined, to: to ?? undefined }))
      : undefined,
  ),
);

function schemaAt(now: number) {
  const time = v.pipe(count, v.maxValue(now + CLOCK_SKEW_MS));
  const write = v.object({
    at: time,
    wrote: hash,
    reverts: v.array(time),
    holds: count,
    counting: orNothing(hash),
    admitted: v.optional(changes),
  });
  const resize = v.object({
    at: time,
    counts: v.pipe(
      entriesOf(v.picklist(UNITS), count),
      v.transform((entries): Counts => Object.fromEntries(entries)),
    ),
    changes: v.pipe(changes, v.custom<Change[]>(Boolean)),
    template: hash,
    undoes: orNothing(v.picklist(['rollback', 'undo'])),
    before: orNothing(
      v.object({
        unready: count,
        missing: count,
        unscheduled: count,
        failing: v.fallback(v.boolean(), false),
      }),
    ),
    trial: v.optional(changes),
    fromLastGood: v.optional(changes),
  });
  const bound = v.pipe(
    v.object({
      slot,
      kind: v.picklist(['floor', 'ceiling']),
      value: amount,
      policy: hash,
      at: time,
      until: count,
      failures: count,
      why: v.string(),
    }),
    v.check(({ at, until }) => until <= at + LONGEST_BOUND_MS),
    v.transform(({ slot, value, ...rest }) => ({ ...slot, ...rest, value: value ?? undefined })),
  );
  return v.pipe(
    v.string(),
    v.maxLength(MAX_LENGTH),
    v.parseJson(),
    v.object({
      v: v.literal(VERSION),
      at: orNothing(time),
      editedAt: orNothing(count),
      by: entriesOf(hash, write),
      oomKills: entriesOf(v.string(), time),
      resizes: listOf(resize),
      bounds: listOf(bound),
    }),
  );
}

export function parseAnnotation(text: string | undefined, now: number): StoredState {
  const { success, output } = v.safeParse(schemaAt(now), text);
  if (!success) return NOTHING_STORED;
  const { at = 0, editedAt, by, oomKills, resizes, bounds } = output;
  const writes = new Map(by);
  return {
    savedAt: Math.max(at, lastWriteAt(writes)),
    editedAt,
    writes,
    oomKills: new Map(oomKills),
    resizes,
    bounds,
  };
}

export function formatAnnotation({
  savedAt,
  editedAt,
  writes,
  oomKills,
  resizes,
  bounds,
}: StoredState): string {
  return JSON.stringify({
    v: VERSION,
    by: objectOf(writes, (record) => ({ ...record, admitted: formatChanges(record.admitted) })) ?? {},
    at: savedAt > lastWriteAt(writes) ? savedAt : undefined,
    editedAt,
    oomKills: objectOf(oomKills, (at) => at),
    resizes: arrayOf(resizes, (resize) => ({
      ...resize,
      changes: formatChanges(resize.changes),
      trial: formatChanges(resize.trial),
      fromLastGood: formatChanges(resize.fromLastGood),
    })),
    bounds: arrayOf(bounds, ({ container, field, resource, value, why, ...rest }) => ({
      slot: slotKey({ container, field, resource }),
      value: formatAmount(value, resource),
      ...rest,
      why: why.slice(0, MAX_WHY_LENGTH),
    })),
  });
}

const lastWriteAt = (writes: StoredState['writes']) =>
  Math.max(0, ...[...writes.values()].map(({ at }) => at));

/** `{"main limits.memory": ["64Mi", "128Mi"]}`, where null is a value that is not set. */
function formatChanges(changes: readonly Change[] = []): object | undefined {
  return objectOf(new Map(changes.map((change) => [slotKey(change), change])), ({ from, to, resource }) =>
    [from, to].map((value) => formatAmount(value, resource)),
  );
}

const formatAmount = (value: Quantity | undefined, resource: string) =>
  value === undefined ? null : formatQuantity(value, resource);

/** An empty map is left out of the text. */
function objectOf<T>(map: ReadonlyMap<string, T>, format: (value: T) => unknown): object | undefined {
  return map.size > 0 ? Object.fromEntries([...map].map(([key, value]) => [key, format(value)])) : undefined;
}

const arrayOf = <T>(items: readonly T[], format: (item: T) => unknown) =>
  items.length > 0 ? items.map(format) : undefined;

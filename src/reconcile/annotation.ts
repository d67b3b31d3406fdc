// The stored state as text. docs/architecture.md describes the format, which every later release must read.
import { LONGEST_BOUND_MS } from '../planner/bounds.ts';
import type { WriteRecord } from '../planner/fight.ts';
import { NOTHING_STORED, type PastResize, type StoredBound, type StoredState } from '../planner/state.ts';
import { UNITS } from '../sizing/policy.ts';
import { formatQuantity, parseQuantity, type Quantity } from '../sizing/quantity.ts';
import { type Change, parseSlotKey, slotKey } from '../sizing/resources.ts';
import { isMapping } from '../util/mapping.ts';

export const ANNOTATION = 'pod-nanny/resizes';

const VERSION = 1;
const MAX_LENGTH = 65_536;
const MAX_WHY_LENGTH = 400;
const CLOCK_SKEW_MS = 5 * 60_000;

type Json = Record<string, unknown>;

/** Anyone who may write the workload can write this, so whatever is damaged or implausible is left out. */
export function parseAnnotation(text: string | undefined, now: number): StoredState {
  const document = fieldsOf(text && text.length <= MAX_LENGTH ? tryParsing(text) : undefined);
  if (document.v !== VERSION) return NOTHING_STORED;
  const time = (value: unknown) => (isCount(value) && value <= now + CLOCK_SKEW_MS ? value : undefined);

  const writes = mapOf(document.by, (key, value): WriteRecord | undefined => {
    const { wrote, reverts, holds, counting, admitted, ...rest } = fieldsOf(value);
    const at = time(rest.at);
    if (!isHash(key) || at === undefined || !isHash(wrote) || !isCount(holds)) return undefined;
    if (!Array.isArray(reverts) || reverts.some((revert) => time(revert) === undefined)) return undefined;
    return {
      at,
      wrote,
      reverts,
      holds,
      counting: isHash(counting) ? counting : undefined,
      admitted: parseChanges(admitted),
    };
  });
  return {
    savedAt: Math.max(time(document.at) ?? 0, lastWriteAt(writes)),
    editedAt: isCount(document.editedAt) ? document.editedAt : undefined,
    writes,
    oomKills: mapOf(document.oomKills, (_, at) => time(at)),
    resizes: listOf(document.resizes, (fields) => parseResize(fields, time(fields.at))),
    bounds: listOf(document.bounds, (fields) => parseBound(fields, time(fields.at))),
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

function parseResize({ template, undoes, ...fields }: Json, at: number | undefined): PastResize | undefined {
  const changes = parseChanges(fields.changes);
  if (at === undefined || !changes || !isHash(template)) return undefined;
  const { unready, missing, unscheduled, failing } = fieldsOf(fields.before);
  const counts = fieldsOf(fields.counts);
  return {
    at,
    counts: Object.fromEntries(
      UNITS.flatMap((unit) => (isCount(counts[unit]) ? [[unit, counts[unit]]] : [])),
    ),
    changes,
    template,
    undoes: undoes === 'rollback' || undoes === 'undo' ? undoes : undefined,
    before:
      isCount(unready) && isCount(missing) && isCount(unscheduled)
        ? { unready, missing, unscheduled, failing: failing === true }
        : undefined,
    trial: parseChanges(fields.trial),
    fromLastGood: parseChanges(fields.fromLastGood),
  };
}

function parseBound(
  { kind, policy, until, failures, why, ...fields }: Json,
  at: number | undefined,
): StoredBound | undefined {
  const [slot, value] = [parseSlotKey(String(fields.slot)), parseAmount(fields.value)];
  if (!slot || value === false || at === undefined || (kind !== 'floor' && kind !== 'ceiling'))
    return undefined;
  if (
    !isHash(policy) ||
    !isCount(until) ||
    until > at + LONGEST_BOUND_MS ||
    !isCount(failures) ||
    typeof why !== 'string'
  )
    return undefined;
  return { ...slot, kind, value, policy, at, until, failures, why };
}

const lastWriteAt = (writes: StoredState['writes']) =>
  Math.max(0, ...[...writes.values()].map(({ at }) => at));

/** `{"main limits.memory": ["64Mi", "128Mi"]}`, where null is a value that is not set. */
function formatChanges(changes: readonly Change[] = []): Json | undefined {
  return objectOf(new Map(changes.map((change) => [slotKey(change), change])), ({ from, to, resource }) =>
    [from, to].map((value) => formatAmount(value, resource)),
  );
}

function parseChanges(value: unknown): Change[] | undefined {
  const changes = mapOf(value, (key, pair): Change | undefined => {
    const slot = parseSlotKey(key);
    if (!slot || !Array.isArray(pair) || pair.length !== 2) return undefined;
    const [from, to] = pair.map(parseAmount);
    return from === false || to === false ? undefined : { ...slot, from, to };
  });
  return changes.size > 0 ? [...changes.values()] : undefined;
}

const formatAmount = (value: Quantity | undefined, resource: string) =>
  value === undefined ? null : formatQuantity(value, resource);

/** False if it is damaged. */
function parseAmount(text: unknown): Quantity | undefined | false {
  if (text === null) return undefined;
  const amount = typeof text === 'string' ? parseQuantity(text) : undefined;
  return amount !== undefined && amount >= 0n && amount;
}

function tryParsing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const fieldsOf = (value: unknown): Json => (isMapping(value) ? value : {});
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const isHash = (value: unknown): value is string => typeof value === 'string' && /^[\da-f]{8}$/.test(value);

function mapOf<T>(object: unknown, parse: (key: string, value: unknown) => T | undefined): Map<string, T> {
  return new Map(
    Object.entries(fieldsOf(object)).flatMap(([key, value]) => {
      const parsed = parse(key, value);
      return parsed === undefined ? [] : [[key, parsed]];
    }),
  );
}

/** An empty map is left out of the text. */
function objectOf<T>(map: ReadonlyMap<string, T>, format: (value: T) => unknown): Json | undefined {
  return map.size > 0 ? Object.fromEntries([...map].map(([key, value]) => [key, format(value)])) : undefined;
}

const listOf = <T>(array: unknown, parse: (fields: Json) => T | undefined): T[] =>
  Array.isArray(array) ? array.flatMap((item) => parse(fieldsOf(item)) ?? []) : [];

const arrayOf = <T>(items: readonly T[], format: (item: T) => unknown) =>
  items.length > 0 ? items.map(format) : undefined;

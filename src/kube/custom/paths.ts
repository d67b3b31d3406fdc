// Places in a custom resource, such as `spec.server.resources` or `spec.containers[name=main].resources`.
import { isMapping } from '../../util/mapping.ts';

/** A key, an index, or the item of a list that has this name. */
export type Step = string | number | { name: string };

const STEP = /\.([\w-]+)|\[(\d{1,4})\]|\[name=([\w.-]+)\]/g;
export const PATH_PATTERN = `^\\.?spec(${STEP.source}){1,20}$`;

export const stepsOf = (path: string): Step[] =>
  [...`.${path}`.matchAll(STEP)].map(
    ([, key, index, name = '']) => key ?? (index ? Number(index) : { name }),
  );

const indexIn = (list: unknown[], step: Exclude<Step, string>) =>
  typeof step === 'number' ? step : list.findIndex((item) => isMapping(item) && item.name === step.name);

function child(value: unknown, step: Step): unknown {
  if (typeof step !== 'string') return Array.isArray(value) ? value[indexIn(value, step)] : undefined;
  return isMapping(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

export const valueAt = (root: unknown, steps: readonly Step[]): unknown =>
  steps.reduce(child, root) ?? undefined;

/** Whether a mapping is there, or could be put there without replacing anything. */
export function hasRoomAt(value: unknown, [step, ...rest]: readonly Step[]): boolean {
  const isAbsent = value === undefined || value === null;
  if (step === undefined) return isAbsent || isMapping(value);
  if (typeof step === 'number')
    return child(value, step) !== undefined && hasRoomAt(child(value, step), rest);
  return (
    (isAbsent || (typeof step === 'string' ? isMapping(value) : Array.isArray(value))) &&
    hasRoomAt(child(value, step), rest)
  );
}

/** A copy with one value set or removed. Whatever is not on the way to it is shared with the original. */
export function withValueAt(root: unknown, [step, ...rest]: readonly Step[], value: unknown): unknown {
  if (step === undefined) return value;
  const earlier = child(root, step);
  if (typeof step === 'string') {
    const { [step]: _, ...others } = isMapping(root) ? root : {};
    const next = withValueAt(earlier, rest, value);
    return next === undefined ? others : { ...others, [step]: next };
  }
  const list = Array.isArray(root) ? root : [];
  return earlier === undefined
    ? [...list, withValueAt(step, rest, value)]
    : list.with(indexIn(list, step), withValueAt(earlier, rest, value));
}

/** The JSON merge patch from an object to such a copy. It can only replace a list, so one that has changed is sent whole. */
export function mergePatch(from: unknown, to: unknown): unknown {
  if (!isMapping(from) || !isMapping(to)) return to ?? null;
  const keys = Object.keys({ ...from, ...to }).filter((key) => child(from, key) !== child(to, key));
  return Object.fromEntries(keys.map((key) => [key, mergePatch(child(from, key), child(to, key))]));
}

/** The name in the first `[name=...]` of a path that its list lacks. */
export function missingItem(value: unknown, [step, ...rest]: readonly Step[]): string | undefined {
  if (step === undefined) return undefined;
  return typeof step === 'object' && child(value, step) === undefined
    ? step.name
    : missingItem(child(value, step), rest);
}

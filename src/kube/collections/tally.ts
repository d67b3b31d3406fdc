import type { Collection, KubeObject } from './list.ts';
import type { WatchEvent } from './watch.ts';

/** Keeps of each object only its digest, by uid. An object whose digest is `undefined` is left out. */
export type Digest<T, D> = (object: T) => D | undefined;

export function applyEvent<T extends KubeObject, D>(
  tally: Map<string, D>,
  digest: Digest<T, D>,
  { type, object }: WatchEvent<T>,
): void {
  if (type === 'BOOKMARK') return;
  const uid = object.metadata?.uid ?? '';
  const kept = type === 'DELETED' ? undefined : digest(object);
  if (kept === undefined) tally.delete(uid);
  else tally.set(uid, kept);
}

/** What to list and watch, and what little to keep of each object. */
export interface Survey<T, Kept> {
  collection: Collection;
  digest: Digest<T, Kept>;
}

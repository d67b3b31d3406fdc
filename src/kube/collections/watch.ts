import type { V1Status } from '@kubernetes/client-node';
import { badBody, lineReader, parseJson } from '../../transport/body.ts';
import type { Api } from '../api/api.ts';
import { ApiError, UnknownCountError } from '../api/errors.ts';
import type { Collection, KubeObject } from './list.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface WatchOptions<T> {
  /** How long it may bring neither event nor bookmark. */
  silenceMs: number;
  version: string;
  signal: AbortSignal;
  onOpen(): void;
  onEvent(event: WatchEvent<T>): void;
}

/** The server is asked to end each watch after one to two times this, as client-go asks. */
const LIFETIME_SECONDS = 300;
const LIFETIME_GRACE_MS = 5000;

/** Follows a collection from a version on. It always ends: it resolves when a new watch should carry on. */
export async function watch<T extends KubeObject>(
  api: Api,
  collection: Collection,
  options: WatchOptions<T>,
): Promise<void> {
  const { type, namespace, labelSelector, fieldSelector, metadataOnly } = collection;
  const call = { verb: 'watch', type, namespace } as const;
  const timeoutSeconds = Math.round(LIFETIME_SECONDS * (1 + Math.random()));

  const ending = new AbortController();
  const end = () => ending.abort(new UnknownCountError('the server did not answer the watch'));
  const silence = setTimeout(end, options.silenceMs);
  options.signal.addEventListener('abort', end);
  let opened = false;

  const onLines = (block: Buffer) => {
    for (const line of block.toString().split('\n')) {
      if (!line) continue;
      const event = parseJson(line) as WatchEvent<T> | { type: 'ERROR'; object: V1Status } | null;
      if (event?.type === 'ERROR')
        throw new WatchEnded(new ApiError(call, event.object?.code ?? 500, event.object));
      if (!event?.object?.metadata?.resourceVersion) throw badBody('holds a line that is no watch event');
      silence.refresh();
      options.onEvent(event);
    }
  };

  try {
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      labelSelector,
      fieldSelector,
      timeoutSeconds,
    };
    await api.stream(
      call,
      {
        query: { ...query, resourceVersion: options.version },
        metadataOnly,
        signal: ending.signal,
        timeoutMs: timeoutSeconds * 1000 + LIFETIME_GRACE_MS,
      },
      () => {
        opened = true;
        options.onOpen();
        return lineReader(onLines, () => undefined);
      },
    );
  } catch (error) {
    if (error instanceof ApiError && error.code === 410) throw new WatchEnded(error);
    if (!(opened && ending.signal.aborted)) throw error;
  } finally {
    clearTimeout(silence);
    options.signal.removeEventListener('abort', end);
  }
}

/** The server cannot carry on from this version: only a new list can. */
export class WatchEnded extends Error {
  override readonly name = 'WatchEnded';

  constructor(cause: ApiError) {
    super(cause.message, { cause });
  }
}

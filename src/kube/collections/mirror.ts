import { TransportError } from '../../transport/failure.ts';
import type { Failure } from '../../util/backoff.ts';
import { messageOf } from '../../util/errors.ts';
import { uptimeMs } from '../../util/time.ts';
import { sleep } from '../../util/wait.ts';
import type { Api } from '../api/api.ts';
import { readFailure } from '../api/classify.ts';
import { ApiError, isForbidden, UnknownCountError } from '../api/errors.ts';
import { type Collection, type KubeObject, listAll } from './list.ts';
import { applyEvent, type Digest } from './tally.ts';
import { WatchEnded, watch } from './watch.ts';

export interface WatchPolicy {
  /** How long a watch may bring neither event nor bookmark. */
  silenceMs: number;
  /** List again after this long with no event or bookmark from any watch: a proxy may be buffering them all. */
  relistAfterMs: number;
  retryDelayMs(failures: number, failure: Failure): number;
  onForbidden(error: ApiError): void;
}

/** A new watch first replays what was missed, or reports that it cannot. Until then the tally is stale. */
const CATCH_UP_MS = 250;
/** After a watch has failed, the next one must bring an event this soon to show that its version is the server's. */
const CONFIRM_WITHIN_MS = 1000;
/** A watch that does not last about a second counts as a failure, however cleanly it ends. */
const SHORTEST_GOOD_WATCH_MS = 900;
const FORBIDDEN_RETRY_MS = 5 * 60_000;

/** A tally of a collection: listed once, then kept by watching. Where it may not watch, every read lists. */
export class Mirror<T extends KubeObject, D> {
  readonly #api: Api;
  readonly #collection: Collection;
  readonly #digest: Digest<T, D>;
  readonly #policy: WatchPolicy | undefined;
  readonly #closed = new AbortController();
  #tally = new Map<string, D>();
  #listing: Promise<void> | undefined;
  /** Set while watching. Resolves to why the tally cannot be trusted, or to nothing if it can. */
  #staleness: Promise<UnknownCountError | undefined> | undefined;
  #endWatch: (() => void) | undefined;
  #failures = 0;
  #watchNotBefore = 0;

  constructor(api: Api, collection: Collection, digest: Digest<T, D>, policy: WatchPolicy | undefined) {
    this.#api = api;
    this.#collection = collection;
    this.#digest = digest;
    this.#policy = policy;
  }

  /** The digests as they are now, by uid. It throws rather than return a partial or stale tally. */
  async read(): Promise<ReadonlyMap<string, D>> {
    let [awaited, staleness] = [this.#staleness, await this.#staleness];
    // An attempt that ends without a verdict leaves it to the next one.
    while (!staleness && this.#staleness && this.#staleness !== awaited)
      [awaited, staleness] = [this.#staleness, await this.#staleness];
    if (!this.#staleness) {
      this.#listing ??= this.#list().finally(() => {
        this.#listing = undefined;
      });
      await this.#listing;
    } else if (staleness) throw staleness;
    this.#closed.signal.throwIfAborted();
    return this.#tally;
  }

  close(): void {
    this.#closed.abort(new UnknownCountError('the count was given up'));
    this.#endWatch?.();
  }

  async #list(): Promise<void> {
    const tally = new Map<string, D>();
    const add = (object: T) => applyEvent(tally, this.#digest, { type: 'ADDED', object });
    const version = await listAll(this.#api, this.#collection, add, { signal: this.#closed.signal });
    this.#tally = tally;
    if (this.#policy && uptimeMs() >= this.#watchNotBefore) void this.#follow(version, this.#policy);
  }

  /** Watches until only a new list can help, which the next read then makes. */
  async #follow(listedVersion: string, policy: WatchPolicy): Promise<void> {
    const { signal } = this.#closed;
    let version = listedVersion;
    let heardAt = uptimeMs();
    let confirmed = true;
    while (!signal.aborted && uptimeMs() - heardAt < policy.relistAfterMs) {
      const attempt = Promise.withResolvers<UnknownCountError | undefined>();
      this.#staleness = attempt.promise;
      const ending = new AbortController();
      this.#endWatch = () => ending.abort();
      let openedAt = Number.POSITIVE_INFINITY;
      let catchUp: NodeJS.Timeout | undefined;
      const caughtUp = () => (confirmed ? attempt.resolve(undefined) : ending.abort());

      const error = await watch<T>(this.#api, this.#collection, {
        silenceMs: policy.silenceMs,
        version,
        signal: ending.signal,
        onOpen: () => {
          openedAt = uptimeMs();
          catchUp = setTimeout(caughtUp, confirmed ? CATCH_UP_MS : CONFIRM_WITHIN_MS);
        },
        onEvent: (event) => {
          heardAt = uptimeMs();
          confirmed = true;
          applyEvent(this.#tally, this.#digest, event);
          version = event.object.metadata?.resourceVersion ?? version;
        },
      }).catch((failure: unknown) => failure);
      clearTimeout(catchUp);

      if (isForbidden(error)) {
        policy.onForbidden(error);
        this.#watchNotBefore = uptimeMs() + FORBIDDEN_RETRY_MS;
      }
      const mustList = isForbidden(error) || ending.signal.aborted || breaksHistory(error);
      if (uptimeMs() - openedAt >= SHORTEST_GOOD_WATCH_MS) this.#failures = 0;
      else if (!isForbidden(error)) {
        const cause = error ?? new Error('it ended at once');
        const problem = `the watch on ${this.#collection.type.plural} is down: ${messageOf(cause)}`;
        const staleness = new UnknownCountError(problem, { cause });
        attempt.resolve(staleness);
        this.#staleness = Promise.resolve(staleness);
        await sleep(policy.retryDelayMs(++this.#failures, readFailure(cause)), signal);
      }
      // Those who wait for this attempt go on to wait for the next one, or for the list.
      attempt.resolve(undefined);
      if (mustList) break;
      if (error) confirmed = false;
    }
    this.#staleness = undefined;
    this.#tally = new Map();
  }
}

/**
 * Whether the server may have been away, and so may have come back with etcd restored from a snapshot.
 * It then accepts a watch from a version that it has yet to reach, and gives no sign of what was lost.
 */
function breaksHistory(error: unknown): boolean {
  if (error instanceof TransportError) return error.kind !== 'bad-body' && error.kind !== 'goaway';
  return error instanceof WatchEnded || (error instanceof ApiError && error.code >= 500);
}

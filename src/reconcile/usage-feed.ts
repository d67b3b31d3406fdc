// Keeps the latest usage of a namespace's learning targets. Polls set a read going, and never wait for it.
import type { Api } from '../kube/api/api.ts';
import { LISTING_MS_A_POD, steadyMs } from '../planner/model/health.ts';
import type { UsageView } from '../planner/model/observation.ts';
import { memoize } from '../util/memoize.ts';
import { uptimeMs } from '../util/time.ts';
import { readUsage, type UsageQuery } from './read-usage.ts';

/** Targets that start within this long of a read share the next one. */
const NEWCOMER_WAIT_MS = 5000;

interface Subscription {
  query: UsageQuery;
  view: UsageView | undefined;
}

export class UsageFeed {
  readonly #api: Api;
  readonly #namespace: string;
  readonly #subscriptions = new Map<object, Subscription>();
  #isReading = false;
  #readAt = Number.NEGATIVE_INFINITY;
  /** A large answer is asked for less often. */
  #pods = 0;

  constructor(api: Api, namespace: string) {
    this.#api = api;
    this.#namespace = namespace;
  }

  /** The subscriber is part of each read until it leaves. */
  latest(subscriber: object, query: UsageQuery): UsageView | undefined {
    const subscription = this.#subscriptions.get(subscriber) ?? { query, view: undefined };
    subscription.query = query;
    this.#subscriptions.set(subscriber, subscription);
    const periodMs = Math.max(steadyMs(query.target), this.#pods * LISTING_MS_A_POD.otherwise);
    const waitMs = subscription.view ? periodMs : Math.min(periodMs, NEWCOMER_WAIT_MS);
    if (!this.#isReading && uptimeMs() - this.#readAt >= waitMs) void this.#read();
    return subscription.view;
  }

  leave(subscriber: object): void {
    this.#subscriptions.delete(subscriber);
    if (this.#subscriptions.size === 0) feedsOf(this.#api).delete(this.#namespace);
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    this.#readAt = uptimeMs();
    const subscriptions = [...this.#subscriptions.values()];
    const views = await readUsage(
      this.#api,
      this.#namespace,
      subscriptions.map(({ query }) => query),
    );
    for (const [index, subscription] of subscriptions.entries()) subscription.view = views[index];
    this.#pods = views.reduce((sum, { pods }) => sum + (pods?.length ?? 0), 0);
    this.#isReading = false;
  }
}

const feedsOf = memoize((_: Api) => new Map<string, UsageFeed>());

export function feedFor(api: Api, namespace: string): UsageFeed {
  const feed = feedsOf(api).get(namespace) ?? new UsageFeed(api, namespace);
  feedsOf(api).set(namespace, feed);
  return feed;
}

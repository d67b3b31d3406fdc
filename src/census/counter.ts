import type { Api } from '../kube/api/api.ts';
import { NODES } from '../kube/api/calls.ts';
import { readFailure } from '../kube/api/classify.ts';
import { isForbidden, UnknownCountError } from '../kube/api/errors.ts';
import { countAll, type KubeObject } from '../kube/collections/list.ts';
import { Mirror, type WatchPolicy } from '../kube/collections/mirror.ts';
import type { Survey } from '../kube/collections/tally.ts';
import { surveyNodes } from '../kube/counting/node-survey.ts';
import { readObjectGauge } from '../kube/counting/object-gauge.ts';
import { surveyPods } from '../kube/counting/pod-survey.ts';
import type { QuietLog } from '../report/quiet-log.ts';
import { type Counts, filterKey, type NodeFilter } from '../sizing/policy.ts';
import { messageOf } from '../util/errors.ts';
import type { CensusPlan } from './census-plan.ts';

export interface CounterOptions {
  api: Api;
  watchPolicy: WatchPolicy | undefined;
  log: Pick<QuietLog, 'raise' | 'resolve'>;
}

/** The counts of one read, for a target with this filter of nodes. A cluster with no nodes at all gives none. */
export type CountsFor = (filter: NodeFilter) => Counts;

export type Subject = keyof CensusPlan;

/** Counts nodes or pods the way that a census plan says, and keeps the watches that this takes. */
export class Counter {
  readonly #options: CounterOptions;
  readonly #mirrors = new Map<Subject, Pick<Mirror<KubeObject, unknown>, 'read' | 'close'>>();

  constructor(options: CounterOptions) {
    this.#options = options;
  }

  /** It throws rather than give a count that is not known. */
  count(subject: Subject, plan: CensusPlan): Promise<CountsFor> {
    return subject === 'nodes'
      ? this.#countNodes(plan)
      : this.#countPods(plan).then((counts) => () => counts);
  }

  async #countNodes(plan: CensusPlan): Promise<CountsFor> {
    const { tally, gauge } = plan.nodes ?? {};
    if (!tally) {
      const list = () => countAll(this.#options.api, NODES);
      const nodes = await (gauge ? this.#gaugeOr('nodes', list) : list());
      return () => (nodes > 0 ? { nodes } : {});
    }
    const shares = await this.#tally('nodes', surveyNodes(tally));
    // Where the server filters, an empty list does not tell an empty pool from a cluster that shows no nodes.
    if (shares.size === 0 && (await countAll(this.#options.api, NODES)) === 0) return () => ({});
    const totals = tally.filters.map((filter, index) => {
      let [nodes, millicores] = [0, 0];
      for (const { [index]: share } of shares.values()) {
        if (share === undefined) continue;
        nodes++;
        millicores += share;
      }
      return [filterKey(filter), { nodes, cores: Math.ceil(millicores / 1000) }] as const;
    });
    const byFilter = new Map(totals);
    return (filter) => byFilter.get(filterKey(filter)) ?? {};
  }

  async #countPods(plan: CensusPlan): Promise<Counts> {
    const { gauge, containers = false } = plan.pods ?? {};
    const tally = () => this.#tally('pods', surveyPods({ containers }));
    if (gauge) return { pods: await this.#gaugeOr('pods', async () => (await tally()).size) };
    const pods = await tally();
    return { pods: pods.size, containers: pods.values().reduce((sum, count) => sum + count, 0) };
  }

  async #gaugeOr(subject: Subject, list: () => Promise<number>): Promise<number> {
    const { api, log } = this.#options;
    let unusable: string;
    try {
      const count = await readObjectGauge(api, subject);
      log.resolve(`gauge ${subject}`, `counting ${subject} by the API server's gauge`);
      this.stopWatching(subject);
      return count;
    } catch (error) {
      if (readFailure(error).kind === 'outage') throw error;
      unusable = messageOf(error);
    }
    const count = await list().catch((error) => {
      throw isForbidden(error) ? new UnknownCountError(`${unusable}; and it ${error.message}`) : error;
    });
    log.raise(`gauge ${subject}`, 'warn', `listing ${subject} to count them, because ${unusable}`);
    return count;
  }

  #tally<T extends KubeObject, Kept>(subject: Subject, { collection, digest }: Survey<T, Kept>) {
    const mirror =
      this.#mirrors.get(subject) ??
      new Mirror(this.#options.api, collection, digest, this.#options.watchPolicy);
    this.#mirrors.set(subject, mirror);
    // A subject's mirror is closed whenever its survey changes.
    return mirror.read() as Promise<ReadonlyMap<string, Kept>>;
  }

  stopWatching(subject: Subject): void {
    this.#mirrors.get(subject)?.close();
    this.#mirrors.delete(subject);
  }
}

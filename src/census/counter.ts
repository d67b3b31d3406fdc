import type { Api } from '../kube/api.ts';
import { NODES } from '../kube/calls.ts';
import { readFailure } from '../kube/classify.ts';
import { readObjectGauge, type Survey, surveyNodes, surveyPods } from '../kube/cluster-size.ts';
import { isForbidden, UnknownCountError } from '../kube/errors.ts';
import { countAll, type KubeObject } from '../kube/list.ts';
import { Mirror, type WatchPolicy } from '../kube/mirror.ts';
import type { QuietLog } from '../report/quiet-log.ts';
import type { Counts } from '../sizing/policy.ts';
import { messageOf } from '../util/errors.ts';
import type { CensusPlan } from './census-plan.ts';

export interface CounterOptions {
  api: Api;
  watchPolicy: WatchPolicy | undefined;
  log: Pick<QuietLog, 'raise' | 'resolve'>;
}

export type Subject = keyof CensusPlan;

/** Counts nodes or pods the way that a census plan says, and keeps the watches that this takes. */
export class Counter {
  readonly #options: CounterOptions;
  readonly #mirrors = new Map<Subject, Pick<Mirror<KubeObject, number>, 'read' | 'close'>>();

  constructor(options: CounterOptions) {
    this.#options = options;
  }

  /** It throws rather than give a count that is not known. */
  count(subject: Subject, plan: CensusPlan): Promise<Counts> {
    return subject === 'nodes' ? this.#countNodes(plan) : this.#countPods(plan);
  }

  async #countNodes(plan: CensusPlan): Promise<Counts> {
    const { tally, gauge } = plan.nodes ?? {};
    if (tally) {
      const { objects, sum } = await this.#tally('nodes', surveyNodes(tally));
      return { nodes: objects, cores: Math.ceil(sum / 1000) };
    }
    const list = () => countAll(this.#options.api, NODES);
    return { nodes: await (gauge ? this.#gaugeOr('nodes', list) : list()) };
  }

  async #countPods(plan: CensusPlan): Promise<Counts> {
    const { gauge, containers = false } = plan.pods ?? {};
    const tally = () => this.#tally('pods', surveyPods({ containers }));
    if (gauge) return { pods: await this.#gaugeOr('pods', async () => (await tally()).objects) };
    const { objects, sum } = await tally();
    return { pods: objects, containers: sum };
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

  async #tally<T extends KubeObject>(subject: Subject, { collection, digest }: Survey<T>) {
    const mirror =
      this.#mirrors.get(subject) ??
      new Mirror(this.#options.api, collection, digest, this.#options.watchPolicy);
    this.#mirrors.set(subject, mirror);
    const tally = await mirror.read();
    let sum = 0;
    for (const value of tally.values()) sum += value;
    return { objects: tally.size, sum };
  }

  stopWatching(subject: Subject): void {
    this.#mirrors.get(subject)?.close();
    this.#mirrors.delete(subject);
  }
}

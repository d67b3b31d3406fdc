// What cannot be saved. Each excuse is granted to one size and the pods that have it, and ends when they run again.
import assert from 'node:assert/strict';
import { harmsIn } from './harm.ts';
import { same } from './sizes.ts';

/** docs/safety.md lists each under this name. */
export const EXCUSES = {
  edited: 'Someone else edits the template',
  lost: 'The history is lost',
  failing: 'The addon was already failing',
  scaled: 'Someone scales it past its quota',
};

export class Excuses {
  #cluster;
  /** By the harmful value, such as `main memory 64`. */
  #granted = new Map();

  constructor(cluster) {
    this.#cluster = cluster;
  }

  /** For the harmful values of these resources, if there are any. */
  grant(name, resources = this.#cluster.workload.resources) {
    for (const value of this.#harmfulValues(resources))
      if (!this.#granted.has(value)) this.#granted.set(value, name);
  }

  /** For the sizes that are on trial now, which are the template's and any that a pod was given. */
  grantToPresent(name) {
    for (const { resources } of [this.#cluster.workload, ...this.#cluster.pods]) this.grant(name, resources);
  }

  /** For the sizes that had room before. */
  scale(replicas) {
    const { workload, pods } = this.#cluster;
    const runsAt = (resources) =>
      pods.length >= this.#cluster.replicas &&
      pods.length > 0 &&
      pods.every((pod) => pod.ready && same(pod.enacted, resources));
    const harmless = [workload, ...pods].filter(
      ({ resources }) => this.#harmfulValues(resources).length === 0 || runsAt(resources),
    );
    this.#cluster.replicas = replicas;
    for (const { resources } of harmless) this.grant(EXCUSES.scaled, resources);
  }

  /** The excuse of the size that a new one follows, if that has one. */
  of(resources) {
    return this.#harmfulValues(resources)
      .map((value) => this.#granted.get(value))
      .find(Boolean);
  }

  /** An excuse does not outlive its size. */
  expire() {
    if (this.#granted.size === 0) return;
    const { workload, pods } = this.#cluster;
    const present = [workload, ...pods].flatMap(({ resources }) => this.#harmfulValues(resources));
    for (const value of this.#granted.keys()) if (!present.includes(value)) this.#granted.delete(value);
  }

  /** The addon must be running, whatever sizes its policy asked for. Returns the excuse, if it takes one. */
  checkRunning() {
    const { pods, replicas, workload } = this.#cluster;
    if (
      pods.filter(({ ready }) => ready).length >= replicas &&
      !harmsIn(this.#cluster, workload.resources).includes('main ephemeral-storage')
    )
      return undefined;
    const down = pods.filter(({ ready }) => !ready);
    const excuses = (
      down.length > 0 ? down : [pods.find(({ resources }) => this.of(resources)) ?? workload]
    ).map(({ resources, template = resources }) => this.of(resources) ?? this.of(template));
    assert(excuses.every(Boolean), 'the addon ended up down');
    return excuses[0];
  }

  #harmfulValues(resources) {
    return harmsIn(this.#cluster, resources).map(
      (harm) => `${harm} ${resources.get(harm.replace(' ', ' limits.'))}`,
    );
  }
}

// The invariants for a target that learns. No count says what its size must be, so they are bounds on it.
import assert from 'node:assert/strict';
import { estimate } from '../../src/sizing/estimate.ts';
import { slotKey } from '../../src/sizing/resources.ts';
import { Referee } from './referee.ts';
import { MI, memoryOf } from './sizes.ts';

export const MOST_MEMORY = 500_000n * MI;
const MOST_BYTES_LEARNT = 1000;

export class LearningReferee extends Referee {
  #world;
  #known = new Set();
  #fewestNodes = Number.POSITIVE_INFINITY;

  constructor(world, job) {
    super(world, job);
    this.#world = world;
  }

  watch() {
    super.watch();
    const { workload, pods, nodes } = this.#world.cluster;
    this.#fewestNodes = Math.min(this.#fewestNodes, nodes);
    for (const { resources } of [workload, ...pods])
      for (const value of resources.values()) this.#known.add(value);
  }

  judgeResize({ changes }, { counts }) {
    const { main } = this.#world.targets;
    // In place, a pod may follow a revision that an earlier count asked for.
    const sizedFor = main.resizeMode === 'recreate' ? counts : { nodes: this.#fewestNodes };
    const formula = sizedFor ? estimate(main, sizedFor, new Map()) : [];
    for (const change of changes) {
      // No run has a day of samples, and none has a need that comes near the maximum.
      const { lowest } = formula.find((slot) => slotKey(slot) === slotKey(change))?.range ?? {};
      assert(
        change.to >= lowest || this.#known.has(change.to),
        'it went below the formula, or acted on no count',
      );
      assert(change.to < MOST_MEMORY, 'it ran away to the maximum');
      this.#known.add(change.to);
    }
    return () => {};
  }

  /** Returns the check for the end of a calm in which the addon's need has not changed. */
  expectNoRunaway() {
    const { cluster } = this.#world;
    const largest = () =>
      Math.max(...[cluster.workload, ...cluster.pods].map(({ resources }) => Number(memoryOf(resources))));
    const before = largest();
    return () => {
      assert(largest() <= 1.7 * before, 'it went on growing');
      for (const learnt of Object.values(JSON.parse(cluster.workload.annotation || '{}').learnt ?? {}))
        assert(JSON.stringify(learnt).length < MOST_BYTES_LEARNT, 'it stored too much');
    };
  }
}

// The invariants of docs/architecture.md, judged from what the model saw and never from the nanny's own state.
import assert from 'node:assert/strict';
import { estimate } from '../../src/sizing/estimate.ts';
import { slotsOf } from '../../src/sizing/policy.ts';
import { applyChanges, lowersMemory, shrinks, slotKey } from '../../src/sizing/resources.ts';
import { same } from './model.ts';

const HOUR_MS = 3_600_000;
/** Ten pods at once, and the writes of a fallback. */
const MOST_WRITES_IN_A_POLL = 14;

export class Referee {
  /** When anything last happened that the nanny may rightly take for a rival. */
  provokedAt = Number.NEGATIVE_INFINITY;
  writes = 0;
  #world;
  #writesInPoll = 0;
  #lastTemplateWrite;
  /** The last OOM kill that a nanny has seen and has had the chance to store. */
  #storedKillAt = Number.NEGATIVE_INFINITY;

  #annotationLostAt = 0;

  constructor(world) {
    this.#world = world;
  }

  /** Someone has thrown the annotation away, and with it all that a new process could know. */
  annotationLost() {
    this.#annotationLostAt = this.#world.cluster.now;
    this.#lastTemplateWrite = undefined;
    this.#storedKillAt = Number.NEGATIVE_INFINITY;
  }

  beforeWrite(action, { counts, replica }, pod) {
    const { cluster, target } = this.#world;
    this.writes++;
    assert(counts, 'it wrote without a count');
    assert(++this.#writesInPoll <= MOST_WRITES_IN_A_POLL, 'it spins');
    if (action.kind === 'save-state') return;

    const { changes } = action;
    const managed = slotsOf(target).map(slotKey);
    assert(changes.length > 0 && changes.every(({ from, to }) => from !== to), 'it wrote no change');
    assert(
      changes.every((change) => managed.includes(slotKey(change))),
      'it wrote an unmanaged value',
    );
    assert(pod || target.resizeMode !== 'in-place', 'in-place touched the template');
    if (!action.fallback) this.#checkDirection(changes, counts);

    if (changes.some(lowersMemory)) {
      const killedAt = Math.max(this.#storedKillAt, ...replica.killsSeen.map(({ at }) => at));
      assert(
        cluster.now - killedAt >= target.oomGuardMs,
        'it lowered memory after an OOM kill that it had seen',
      );
    }
    if (pod) this.#checkCanary(pod, changes);
    else if (target.resizeMode === 'recreate') this.#checkDelays(changes);
  }

  afterPoll({ verdict }, { replica, kills, disturbed }) {
    const { cluster } = this.#world;
    this.#writesInPoll = 0;
    if (verdict.reason === 'fight')
      assert(cluster.now - this.provokedAt < 3 * HOUR_MS, 'it holds off from a rival that is not there');
    if (disturbed) return;
    replica.killsSeen = [...replica.killsSeen, ...kills].sort((a, b) => b.at - a.at).slice(0, 1);
    if (this.#world.savesSucceed)
      this.#storedKillAt = Math.max(
        this.#storedKillAt,
        ...kills.map(({ at }) => at).filter((at) => at > this.#annotationLostAt),
      );
  }

  /** Each value moves towards what the policy wants for the count that was read, and not past it. */
  #checkDirection(changes, counts) {
    const estimates = estimate(this.#world.target, counts, new Map());
    for (const change of changes.filter(({ from, to }) => from !== undefined && to !== undefined)) {
      const { raiseTo, lowerTo } = estimates.find((slot) => slotKey(slot) === slotKey(change)).range;
      assert(
        shrinks(change) ? change.to >= raiseTo : change.to <= lowerTo,
        'it wrote a size that no count asked for',
      );
    }
  }

  #checkDelays(changes) {
    const { cluster, target } = this.#world;
    const last = this.#lastTemplateWrite;
    this.#lastTemplateWrite = { at: cluster.now, target };
    if (last?.target !== target) return;
    for (const change of changes.filter(({ from }) => from !== undefined)) {
      const delayMs = shrinks(change) ? target.scaleDownDelayMs : target.scaleUpDelayMs;
      assert(cluster.now - last.at >= delayMs, 'it resized within a delay');
    }
  }

  /** A size that no pod is ready at is given to one pod at most. */
  #checkCanary(pod, changes) {
    const { cluster } = this.#world;
    const resources = cluster.admit(applyChanges(pod.resources, changes));
    if (same(resources, pod.resources)) return;
    const holders = cluster.pods.filter(
      (other) => other !== pod && other.phase === 'running' && same(other.resources, resources),
    );
    const proven = holders.some((other) => other.ready && same(other.enacted, resources));
    const onTrial = holders.filter((other) => other.writer.isNanny);
    assert(proven || onTrial.length === 0, 'it gave a second pod a size that no pod is ready at');
  }

  /** Once the faults have stopped for long enough, every pod has the size that the policy wants. */
  checkSettled() {
    const { cluster, target } = this.#world;
    for (const { range, ...slot } of estimate(target, { nodes: cluster.nodes }, new Map())) {
      const key = slotKey(slot);
      const highest = cluster.admit(new Map([[key, range.highest]])).get(key);
      for (const { name, enacted, ready } of cluster.pods) {
        const value = enacted.get(key);
        assert(ready && value >= range.lowest && value <= highest, `${name} never got the right ${key}`);
      }
    }
  }
}

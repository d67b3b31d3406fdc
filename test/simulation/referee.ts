// The invariants of docs/architecture.md, judged from what the model saw.
import assert from 'node:assert/strict';
import { estimate } from '../../src/sizing/estimate.ts';
import { slotsOf } from '../../src/sizing/policy.ts';
import { applyChanges, lowers, lowersMemory, shrinks, slotKey } from '../../src/sizing/resources.ts';
import { CPU_LIMIT, MEMORY_LIMIT, same } from './sizes.ts';

const HOUR_MS = 3_600_000;
/** Ten pods at once, and the writes of a fallback. */
const MOST_WRITES_IN_A_POLL = 14;

export class Referee {
  /** When anything last happened that the nanny may rightly take for a rival. */
  provokedAt = Number.NEGATIVE_INFINITY;
  /** When anything last went wrong that the nanny may rightly blame on a size, whatever the size. */
  excusedAt = Number.NEGATIVE_INFINITY;
  /** When a pod was last deleted before it had had the time to prove its size. */
  startCutShortAt = Number.NEGATIVE_INFINITY;
  writes = 0;
  refusedRollbacks = 0;
  #world;
  #writesInPoll = 0;
  #lastTemplateWrite;
  /** The last OOM kill that a nanny has seen and has had the chance to store. */
  #storedKillAt = Number.NEGATIVE_INFINITY;

  /** The values that were rolled back, each with its policy and time. */
  #failed = [];
  /** For each slot, the value that was last good when a size truly failed. */
  #lastGood = new Map();
  #untried = false;
  #annotationLostAt = 0;

  constructor(world) {
    this.#world = world;
  }

  /** Someone has thrown the annotation away, and with it all that a new process could know. */
  annotationLost() {
    this.#annotationLostAt = this.#world.cluster.now;
    this.#lastTemplateWrite = undefined;
    this.#failed = [];
    this.trialImpossible();
    this.#storedKillAt = Number.NEGATIVE_INFINITY;
  }

  beforeWrite(action, { counts, replica }, pod) {
    const { cluster, target } = this.#world;
    this.writes++;
    assert(counts, 'it wrote without a count');
    assert(++this.#writesInPoll <= MOST_WRITES_IN_A_POLL, 'it spins');
    assert(!cluster.workload.pause, 'it wrote while paused');
    if (action.kind === 'save-state') return;
    if (action.kind === 'evict-pod') return assert(!pod.ready, 'it evicted a pod that was ready');

    const { changes } = action;
    const managed = slotsOf(target).map(slotKey);
    assert(changes.length > 0 && changes.every(({ from, to }) => from !== to), 'it wrote no change');
    assert(
      changes.every((change) => managed.includes(slotKey(change))),
      'it wrote an unmanaged value',
    );
    assert(pod || target.resizeMode !== 'in-place', 'in-place touched the template');
    if (action.rollback) return this.#checkRollback(action);
    this.#checkBounds(changes);
    if (!action.fallback) this.#checkDirection(changes, counts, replica);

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

  afterWrite({ rollback, changes, kind }) {
    const { cluster, target } = this.#world;
    const showsWell = (pod) =>
      !pod.nodeLost && (pod.ready || (cluster.may.pods && pod.phase === 'running' && !pod.oomLoop));
    if (kind === 'write-workload' && !rollback && (cluster.creationFailure || !cluster.pods.some(showsWell)))
      this.trialImpossible();
    // In place, a bound is stored by a write of its own, which may be lost with the process.
    if (!rollback || (kind === 'resize-pod' && !this.#world.faultless)) return;
    this.#failed.push(...changes.map((change) => ({ change, target, at: cluster.now })));
  }

  #checkRollback({ pod, changes }) {
    const { cluster, target } = this.#world;
    // From the status alone, a pod whose image cannot be pulled looks like one that its size keeps from starting.
    // So does a row of pods that were each deleted before they could prove it.
    const startCutShort = cluster.now - this.startCutShortAt <= target.rolloutTimeoutMs;
    if (!cluster.may.pods && (cluster.workload.image === 'bad' || startCutShort)) return;
    // A pod follows to the last good values, even if the pod or the template that failed is gone by then.
    if (pod && changes.every((change) => this.#lastGood.get(slotKey(change)) === change.to)) return;
    if (!pod) for (const change of changes) this.#lastGood.set(slotKey(change), change.to);
    // The other pods follow one that was put back.
    if (this.#hasHarmfulSize()) this.excusedAt = pod ? cluster.now : this.excusedAt;
    else assert(cluster.now - this.excusedAt < 25 * HOUR_MS, 'it rolled back a size that works');
  }

  #hasHarmfulSize() {
    const { needs, room, quota, replicas, workload, pods } = this.#world.cluster;
    return [workload, ...pods].some(({ resources }) => {
      const memory = resources.get(MEMORY_LIMIT);
      const tooLarge =
        Object.values(room).some((most) => memory > most) || memory * BigInt(replicas + 1) > quota;
      return tooLarge || memory < needs.memory || resources.get(CPU_LIMIT) < needs.cpu;
    });
  }

  /** Someone else has changed the template, or there is no running pod to try a size on. A bad size then has no trial. */
  trialImpossible() {
    this.#untried ||= this.#hasHarmfulSize();
  }

  #checkBounds(changes) {
    const { cluster, target } = this.#world;
    for (const { change: undone } of this.#failed.filter(
      (one) => one.target === target && cluster.now - one.at < 24 * HOUR_MS,
    )) {
      const again = changes.find(
        (change) => slotKey(change) === slotKey(undone) && lowers(change) !== lowers(undone),
      );
      const reaches = again && (lowers(again) ? again.to <= undone.from : again.to >= undone.from);
      assert(!reaches, 'it tried a failed size again within its bound');
    }
  }

  /** An addon that was running when it was resized must run in the end, whatever sizes its policy asked for. */
  checkRunning() {
    const { pods, replicas } = this.#world.cluster;
    assert(this.#untried || pods.filter(({ ready }) => ready).length >= replicas, 'the addon ended up down');
  }

  afterPoll({ verdict }, { replica, kills, disturbed }) {
    const { cluster } = this.#world;
    this.#writesInPoll = 0;
    if (verdict.reason === 'fight')
      assert(cluster.now - this.provokedAt < 3 * HOUR_MS, 'it holds off from a rival that is not there');
    for (const bound of replica.state.stored.bounds.filter(({ at }) => at === cluster.now))
      if (bound.kind === 'floor' && this.#hasHarmfulSize()) this.#lastGood.set(slotKey(bound), bound.value);
    if (disturbed) return;
    replica.killsSeen = [...replica.killsSeen, ...kills].sort((a, b) => b.at - a.at).slice(0, 1);
    if (this.#world.savesSucceed && !cluster.workload.pause)
      this.#storedKillAt = Math.max(
        this.#storedKillAt,
        ...kills.map(({ at }) => at).filter((at) => at > this.#annotationLostAt),
      );
  }

  /** Each value moves towards what the policy wants for the count that was read, and not past it. */
  #checkDirection(changes, counts, replica) {
    const { stored } = this.#world.cluster.workloadView(this.#world.cluster.now);
    const estimates = estimate(this.#world.target, counts, new Map());
    for (const change of changes.filter(({ from, to }) => from !== undefined && to !== undefined)) {
      const { raiseTo, lowerTo } = estimates.find((slot) => slotKey(slot) === slotKey(change)).range;
      // After a size has failed, growth goes at least to the last good value.
      const toFloor =
        !shrinks(change) &&
        replica.state.stored.bounds.concat(stored.bounds).some((bound) => bound.value === change.to);
      assert(
        toFloor || (shrinks(change) ? change.to >= raiseTo : change.to <= lowerTo),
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
      (other) =>
        other !== pod && other.phase === 'running' && !other.nodeLost && same(other.resources, resources),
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

// The invariants of docs/architecture.md for one target. It judges from the model and the writes, and reads nothing of the planner's.
import assert from 'node:assert/strict';
import { withReplicas } from '../../src/kube/workloads/workload.ts';
import { slotsOf } from '../../src/sizing/policy.ts';
import {
  applyChanges,
  grows,
  isReplicas,
  lowers,
  lowersMemory,
  shrinks,
  slotKey,
} from '../../src/sizing/resources.ts';
import { EXCUSES } from './excuses.ts';
import { rangesAt } from './formula.ts';
import { harmsIn } from './harm.ts';
import { same } from './sizes.ts';
import { WAIVERS } from './waivers.ts';

const HOUR_MS = 3_600_000;
/** Ten pods at once, and the writes of a fallback. */
const MOST_WRITES_IN_A_POLL = 14;
/** Twice the rollout timeout. */
const MISTAKEN_FOR_MS = 600_000;
const pairOf = ({ container, resource }) => `${container} ${resource}`;

export class Referee {
  /** When anything last happened that the nanny may rightly take for a conflict. */
  provokedAt = Number.NEGATIVE_INFINITY;
  /** The resources that have had a harmful value, or a kill under a lowered limit. These may be kept back for days. */
  harmed = new Set();
  writes = 0;
  /** When the stored history last fell behind the pods: a save failed, or it was thrown away. */
  historyFailedAt = Number.NEGATIVE_INFINITY;
  #world;
  #job;
  #writesInPoll = 0;
  /** By slot: every value that has been there, when a count last asked for each, and the newest that was written. */
  #known = new Map();
  #asked = new Map();
  #newest = new Map();
  /** When a size that was not yet proven last met a trouble that the nanny cannot tell from a bad size. */
  #hiddenAt = Number.NEGATIVE_INFINITY;
  #lastTemplateWrite;
  /** The last OOM kill that a nanny has seen and has had the chance to store. */
  #storedKillAt = Number.NEGATIVE_INFINITY;
  #annotationLostAt = 0;
  /** The values that the pods showed to be fatal and were taken back, each with its formula and time. */
  #failed = [];

  constructor(world, job) {
    this.#world = world;
    this.#job = job;
    this.#note(world.cluster.workload.resources);
  }

  get #target() {
    return this.#world.targets[this.#job];
  }

  get #mayBeMistaken() {
    return this.#world.cluster.now - this.#hiddenAt <= MISTAKEN_FOR_MS;
  }

  /** Someone has thrown the annotation away, and with it all that a new process could know. */
  annotationLost() {
    this.#annotationLostAt = this.#world.cluster.now;
    this.historyFailedAt = this.#annotationLostAt;
    this.#lastTemplateWrite = undefined;
    this.#failed = [];
    this.#storedKillAt = Number.NEGATIVE_INFINITY;
  }

  /** Looks at the model after each step of it. */
  watch() {
    const { cluster } = this.#world;
    const { may, pods, kind, replicas } = cluster;
    // With no pod to look at, or no word of why one is missing, any trouble looks like the size's.
    const isHidden = !may.pods
      ? pods.some((pod) => !pod.ready || pod.nodeLost) || pods.length < replicas
      : kind !== 'Deployment' && cluster.creationFailure;
    if (isHidden) this.#hiddenAt = cluster.now;
    for (const { resources } of [cluster.workload, ...pods])
      for (const harm of harmsIn(cluster, resources)) this.harmed.add(harm);
    this.noteCount();
    for (const pod of pods) for (const { container } of pod.oomKills) this.harmed.add(`${container} memory`);
  }

  /** Returns what to call if the server takes the write. */
  beforeWrite({ kind, pod, changes }, seen) {
    const { cluster } = this.#world;
    const target = this.#target;
    this.writes++;
    assert(++this.#writesInPoll <= MOST_WRITES_IN_A_POLL, 'it spins');
    assert(!cluster.workload.pause, 'it wrote while paused');
    assert(!this.#world.isObserved, 'it wrote while it only observed');
    if (kind === 'evict-pod') {
      assert(!pod.ready, 'it evicted a pod that was ready');
      assert(
        pod.ordinal >= cluster.partition || pod.oomLoop,
        'it evicted a pod that would come back as it was',
      );
    }
    if (kind === 'evict-pod' || kind === 'save-history') return () => {};

    const managed = slotsOf(target).map(slotKey);
    assert(changes.length > 0 && changes.every(({ from, to }) => from !== to), 'it wrote no change');
    assert(
      changes.every((change) => managed.includes(slotKey(change))),
      'it wrote an unmanaged value',
    );
    assert(pod || target.resizeMode !== 'in-place', 'in-place touched the template');

    const present = pod?.resources ?? cluster.workload.resources;
    const next = changes.some(isReplicas) ? present : cluster.admit(applyChanges(present, changes));
    const whenTaken = this.judgeResize({ pod, changes, present, next }, seen);
    return () => {
      const { excuses } = this.#world;
      // A size that follows an excused one has no good size to go back to either.
      const isDown =
        cluster.pods.length > 0 &&
        !cluster.pods.some((one) => one.ready && !one.nodeLost) &&
        // Without the right to read pods, one that is starting looks like one that is failing.
        (!cluster.may.pods ||
          cluster.pods.some((one) => one.oomLoop || (one.phase === 'pending' && one.waiting)));
      const excuse =
        excuses.of(present) ?? (isDown && harmsIn(cluster, present).length === 0 && EXCUSES.failing);
      if (excuse) excuses.grant(excuse, next);
      whenTaken();
    };
  }

  judgeResize({ pod, changes, present, next }, { counts, replica }) {
    const { cluster, waivers } = this.#world;
    const ranges = counts ? rangesAt(this.#target, counts.nodes) : new Map();
    const isAskedFor = (change) =>
      [ranges.get(slotKey(change))?.raiseTo, ranges.get(slotKey(change))?.lowerTo].includes(change.to);
    for (const change of changes) {
      const isKnown = [this.#known, this.#asked].some((values) =>
        values.get(slotKey(change))?.has(change.to),
      );
      assert(
        isAskedFor(change) || isKnown || waivers.covers(WAIVERS.cap, change.to === cluster.room.limitRange),
        'it wrote a size that no count asked for, and that never was',
      );
    }
    for (const harm of harmsIn(cluster, next)) this.harmed.add(harm);
    const moved = changes.filter((change) => present.get(slotKey(change)) !== change.to);
    const retreats = moved.filter((change) => this.#isRetreat(change, ranges.get(slotKey(change)), pod));
    if (retreats.length > 0) this.#checkRetreat(retreats);
    else if (changes.every(isAskedFor)) this.#checkAdvance(changes, pod, next, replica);

    return () => {
      for (const change of changes) {
        if (isAskedFor(change) && !retreats.includes(change))
          this.#newest.set(slotKey(change), { value: change.to, at: cluster.now });
        if (retreats.includes(change)) this.#newest.delete(slotKey(change));
      }
      this.#note(new Map(changes.map((change) => [slotKey(change), change.to])));
      this.#note(next);
      // The pods show that less is too little, and in place only the template's bound is sure to be stored.
      if (!pod && cluster.may.pods) {
        const fatal = retreats.filter(
          (change) =>
            !lowers(change) &&
            change.resource === 'memory' &&
            cluster.pods.some((one) => one.oomLoop === change.container),
        );
        this.#failed.push(
          ...fatal.map((change) => ({ change, formula: this.#formulaOf(change), at: cluster.now })),
        );
      }
    };
  }

  /** A write that leaves the newest size for one that the policy wants less. With no count, it wants none at all. */
  #isRetreat(change, range, pod) {
    const newest = this.#newest.get(slotKey(change));
    if (!newest || change.from !== newest.value) return false;
    // A pod may follow a revision that an earlier count asked for.
    const askedAt = this.#asked.get(slotKey(change)).get(change.to);
    const isUnwanted = !range || (lowers(change) ? change.to < range.raiseTo : change.to > range.lowerTo);
    if (askedAt >= newest.at || !isUnwanted) return false;
    const { cluster, waivers } = this.#world;
    if (waivers.covers(WAIVERS.cap, change.to === cluster.room.limitRange && !lowers(change))) return false;
    return !waivers.covers(
      WAIVERS.unstored,
      pod && askedAt <= this.historyFailedAt && !this.harmed.has(pairOf(change)),
    );
  }

  #checkRetreat(retreats) {
    const { waivers } = this.#world;
    // A container that is never ready does not say which of its lowered values is too low.
    const wasHarmful = retreats.some((change) => this.harmed.has(pairOf(change)));
    assert(
      wasHarmful || waivers.covers(WAIVERS.unseen, this.#mayBeMistaken),
      'it took back a size that works',
    );
    if (wasHarmful) for (const change of retreats) this.harmed.add(pairOf(change));
  }

  #checkAdvance(changes, pod, next, replica) {
    const { cluster } = this.#world;
    const target = this.#target;
    for (const { change: undone, formula, at } of this.#failed) {
      const again = changes.find(
        (change) => slotKey(change) === slotKey(undone) && lowers(change) && change.to <= undone.from,
      );
      assert(
        !again || formula !== this.#formulaOf(again) || cluster.now - at >= 24 * HOUR_MS,
        'it tried a fatal size again within a day',
      );
    }
    const isNew = changes.some((change) => !this.#known.get(slotKey(change))?.has(change.to));
    if (isNew && changes.some(lowersMemory))
      assert(
        cluster.now - Math.max(this.#storedKillAt, replica.killSeenAt) >= target.oomGuardMs,
        'it lowered memory after an OOM kill that it had seen',
      );
    if (pod && isNew) this.#checkCanary(pod, next);
    if (!pod && target.resizeMode === 'recreate' && !changes.some(isReplicas)) this.#checkDelays(changes);
  }

  afterPoll({ verdict }, { replica, kills, disturbed }) {
    const { cluster, savesSucceed } = this.#world;
    this.#writesInPoll = 0;
    if (verdict.reason === 'fight')
      assert(
        cluster.now - this.provokedAt < 3 * HOUR_MS,
        'it holds off from another writer that is not there',
      );
    const [lastWriter] = cluster.workload.writers[''];
    if (verdict.reason === 'fight' && this.#job === 'replicas' && lastWriter.manager === 'helm' && !disturbed)
      assert(!verdict.changes.some(grows), 'it leaves replicas that a deployment has lowered');
    if (disturbed) return;
    replica.killSeenAt = Math.max(replica.killSeenAt, ...kills.map(({ at }) => at));
    if (savesSucceed && !cluster.workload.pause)
      this.#storedKillAt = Math.max(
        this.#storedKillAt,
        ...kills.map(({ at }) => at).filter((at) => at > this.#annotationLostAt),
      );
  }

  #checkDelays(changes) {
    const { cluster } = this.#world;
    const [last, target] = [this.#lastTemplateWrite, this.#target];
    this.#lastTemplateWrite = { at: cluster.now, target, changes };
    if (last?.target !== target || changes.some((change) => this.harmed.has(pairOf(change)))) return;
    // What it takes back by mistake may happen to be what the count now asks for.
    const isTakenBack =
      this.#mayBeMistaken && changes.every(({ to }) => last.changes.some(({ from }) => from === to));
    for (const change of changes.filter(({ from }) => from !== undefined))
      assert(
        cluster.now - last.at >= (shrinks(change) ? target.scaleDownDelayMs : target.scaleUpDelayMs) ||
          this.#world.waivers.covers(WAIVERS.unseen, isTakenBack),
        'it resized within a delay',
      );
  }

  /** A size that no pod is ready at is given to one pod at most. */
  #checkCanary(pod, resources) {
    const others = this.#world.cluster.pods.filter(
      (other) => other !== pod && other.phase === 'running' && !other.nodeLost,
    );
    const holders = same(resources, pod.resources)
      ? []
      : others.filter((other) => same(other.resources, resources));
    const proven = holders.some(
      (other) =>
        (other.ready || this.#job === 'side' || other.oomLoop === 'side') && same(other.enacted, resources),
    );
    assert(
      proven || !holders.some((other) => other.writers[this.#job].isNanny),
      'it gave a second pod a size that no pod is ready at',
    );
  }

  /** What the policy wants at the cluster's present size, as a webhook would store it. */
  wanted() {
    const { cluster } = this.#world;
    return [...rangesAt(this.#target, cluster.nodes)].map(([key, range]) => {
      const stored = (value) => cluster.admit(new Map([[key, value]])).get(key);
      return {
        key,
        lowest: range.lowest,
        highest: stored(range.highest),
        values: [range.raiseTo, range.lowerTo].map(stored),
      };
    });
  }

  /** Once the faults have stopped for long enough, every pod has the size that the policy wants. */
  checkSettled() {
    const { pods, replicas } = this.#world.cluster;
    for (const { key, lowest, highest } of this.wanted()) {
      for (const { name, enacted } of pods) {
        const value = withReplicas(enacted, replicas).get(key);
        assert(value >= lowest && value <= highest, `${name} never got the right ${key}`);
      }
    }
  }

  #formulaOf(slot) {
    return this.#target.rules.find((rule) => pairOf(rule) === pairOf(slot)).request.base;
  }

  #note(resources) {
    for (const [key, value] of resources)
      this.#known.set(key, (this.#known.get(key) ?? new Set()).add(value));
  }

  /** A count that was read may be asked for later: by the scale-down window, or by a pod that follows its revision. */
  noteCount() {
    const { nodes, now } = this.#world.cluster;
    for (const [key, { raiseTo, lowerTo }] of rangesAt(this.#target, nodes))
      this.#asked.set(key, (this.#asked.get(key) ?? new Map()).set(raiseTo, now).set(lowerTo, now));
  }
}

// A model of one workload in a cluster: the API server's versions and admission, and the views that the nanny gets.
import { formatAnnotation, parseAnnotation } from '../../src/reconcile/annotation.ts';
import { applyChanges } from '../../src/sizing/resources.ts';
import { runController } from './controller.ts';
import { runKubelet } from './kubelet.ts';
import { MEMORY_LIMIT, MI, same } from './sizes.ts';

const EPOCH = 1_800_000_000_000;
const PLENTY = 1_000_000n * MI;
/** The pod's name has "cpu" in it, which must not put the blame on CPU. */
const OVER_QUOTA = 'pods "cpu-pinner" is forbidden: exceeded quota: quota, requested: limits.memory';
const FORBIDDEN = 'RBAC forbids it';

export class ModelCluster {
  now = EPOCH;
  nodes = 10;
  /** Deployment (which surges), Recreate, StatefulSet or DaemonSet. */
  style = 'Deployment';
  /** False for a paused Deployment, or `OnDelete`. */
  moves = true;
  /** A mutating webhook rounds memory up to a multiple of this. */
  memoryGrain = 1n;
  /** What the kubelet says to a resize: apply, restart, ignore, Deferred, Infeasible or Error. */
  verdict = 'apply';
  /** With less memory the addon is OOM-killed, and with less CPU it never gets ready. */
  needs = { memory: 0n, cpu: 0n };
  startMs = 0;
  /** The most memory for one pod that a LimitRange allows, that a node has, and that is free on it. */
  room = { limitRange: PLENTY, node: PLENTY, free: PLENTY };
  /** For all pods together. */
  quota = PLENTY;
  /** Which optional rights the nanny has. */
  may = { pods: true, limits: true, nodes: true, evict: true };
  pods = [];
  #serial = 0;
  #parsed;

  constructor(replicas, resources) {
    this.replicas = replicas;
    this.create(resources);
  }

  create(resources) {
    const writers = [this.#writer('helm')];
    this.workload = {
      uid: `w${++this.#serial}`,
      version: 1,
      image: 'good',
      resources,
      annotation: undefined,
      writers,
    };
    this.observedVersion = 1;
    this.pods = [];
    while (this.pods.length < this.replicas) this.addPod();
  }

  admit(resources) {
    const grain = this.memoryGrain;
    return new Map(
      [...resources].map(([key, value]) => [
        key,
        key.endsWith('memory') ? ((value + grain - 1n) / grain) * grain : value,
      ]),
    );
  }

  /** Why admission refuses a pod with these resources, in place of `replaced` if that is given. */
  refusalOf(resources, replaced = undefined) {
    const memory = (held) => held.get(MEMORY_LIMIT) ?? 0n;
    const used = this.pods.reduce((sum, pod) => sum + (pod === replaced ? 0n : memory(pod.resources)), 0n);
    if (memory(resources) > this.room.limitRange) return 'maximum memory usage per Container';
    return used + memory(resources) > this.quota ? OVER_QUOTA : undefined;
  }

  writeTemplate(manager, changes, annotation = this.workload.annotation) {
    const { workload } = this;
    const others = workload.writers.filter((other) => other.manager !== manager);
    if (changes.length > 0) {
      workload.resources = this.admit(applyChanges(workload.resources, changes));
      workload.writers = [
        this.#writer(manager),
        ...others.map((other) => ({ ...other, ownsResources: false })),
      ];
    }
    workload.annotation = annotation;
    workload.version++;
  }

  /** Carries out an action of the nanny's, and answers as the API server would. */
  apply(action) {
    const refused = (message, more) => ({ kind: 'refused', failure: { kind: 'refusal', message }, ...more });
    const pod = action.pod && this.pods.find(({ uid }) => uid === action.pod.uid);
    if (!pod) {
      this.writeTemplate('pod-nanny', action.changes ?? [], formatAnnotation(action.stored));
      return { kind: 'done', resources: this.workload.resources };
    }
    if (action.kind === 'evict-pod') {
      if (!this.may.evict) return refused(FORBIDDEN, { forbidden: true });
      this.deletePod(pod);
      return { kind: 'done', resources: pod.resources };
    }
    const resources = this.admit(applyChanges(pod.resources, action.changes));
    const refusal = this.refusalOf(resources, pod);
    if (refusal) return refused(refusal, { overLimits: true });
    if (!same(resources, pod.resources))
      this.update(pod, { resources, writer: this.#writer('pod-nanny'), resize: undefined });
    return { kind: 'done', resources };
  }

  /** Lets time pass, in which the kubelet reports on every pod and the controller takes one step. */
  advance(milliseconds) {
    this.now += milliseconds;
    for (const pod of this.pods) if (!pod.nodeLost) runKubelet(this, pod);
    this.observedVersion = this.workload.version;
    runController(this);
  }

  oomKill(pod) {
    this.update(pod, { oomKills: [{ container: 'main', at: this.now }], hasRestarted: true });
  }

  isOutdated(pod) {
    return pod.image !== this.workload.image || !same(pod.template, this.workload.resources);
  }

  deletePod(pod) {
    this.pods = this.pods.filter((other) => other !== pod);
  }

  addPod() {
    const name = `pod-${++this.#serial}`;
    const { resources, image } = this.workload;
    const writer = this.#writer('kube-controller-manager');
    const status = {
      phase: 'pending',
      ready: false,
      readyChangedAt: this.now,
      lacks: [],
      oomKills: [],
      enacted: resources,
    };
    this.pods.push({
      uid: name,
      name,
      version: '0',
      createdAt: this.now,
      image,
      template: resources,
      resources,
      writer,
      ...status,
    });
  }

  update(pod, changes) {
    if (Object.entries(changes).every(([key, value]) => pod[key] === value)) return;
    if ('ready' in changes && changes.ready !== pod.ready) pod.readyChangedAt = this.now;
    Object.assign(pod, changes, { version: `${++this.#serial}` });
  }

  workloadView(wall) {
    const { uid, resources, annotation, writers, image, version, pause } = this.workload;
    const rollout = {
      controlled: true,
      observed: this.observedVersion === version,
      desired: this.replicas,
      toUpdate: this.replicas,
      total: this.pods.length,
      updated: this.pods.filter((pod) => !this.isOutdated(pod)).length,
      ready: this.pods.filter((pod) => pod.ready && !pod.nodeLost).length,
      moves: this.moves,
      stopsFirst: this.style !== 'Deployment',
      creationFailure: this.style.endsWith('Set') ? undefined : this.creationFailure,
    };
    const templateFingerprint = image === 'good' ? '0000600d' : '00000bad';
    const layout = { together: ['main'], alone: [] };
    return {
      uid,
      resources,
      writers,
      pause,
      rollout,
      layout,
      podAllowances: [],
      templateFingerprint,
      stored: this.#storedIn(annotation, wall),
    };
  }

  /** As in the nanny, an annotation is parsed once. */
  #storedIn(text, wall) {
    if (!this.#parsed || this.#parsed.text !== text)
      this.#parsed = { text, stored: parseAnnotation(text, wall) };
    return this.#parsed.stored;
  }

  lookUp({ needs }) {
    const { may, room } = this;
    if (needs === 'nodes') {
      const nodes = [{ name: 'node', allocatable: new Map([['memory', room.node]]) }];
      return { nodes: { nodes: may.nodes ? nodes : [], denials: [] } };
    }
    if (needs === 'limits') {
      const max = { requests: room.limitRange, limits: room.limitRange };
      const free = this.pods.reduce(
        (left, pod) => left - (pod.resources.get(MEMORY_LIMIT) ?? 0n),
        this.quota,
      );
      const allowances = [{ source: 'the LimitRange', scope: 'container', resource: 'memory', max }];
      const quotas =
        this.quota === PLENTY ? [] : [{ name: 'quota', free: new Map([['limits.memory', free]]) }];
      return {
        limits: may.limits
          ? { allowances, quotas, denials: [] }
          : { allowances: [], quotas: [], denials: [] },
      };
    }
    if (!may.pods) return { pods: { pods: [], complete: false, outdated: new Set(), denied: FORBIDDEN } };
    const restartsOn = this.restartsOn ?? [];
    const pods = this.pods.map((pod) => ({
      ...pod,
      shape: { resources: pod.resources, enacted: pod.enacted, restartsOn },
    }));
    const outdated = new Set(this.pods.filter((pod) => this.isOutdated(pod)).map(({ uid }) => uid));
    return { pods: { pods, complete: true, outdated } };
  }

  /** The server keeps whole seconds. */
  #writer(manager) {
    return {
      manager,
      isNanny: manager === 'pod-nanny',
      at: this.now - (this.now % 1000),
      ownsResources: true,
    };
  }
}

// A model of one workload in a cluster: the API server's versions and admission, a controller, and a kubelet.
import { formatAnnotation, parseAnnotation } from '../../src/reconcile/annotation.ts';
import { ONE } from '../../src/sizing/quantity.ts';
import { applyChanges } from '../../src/sizing/resources.ts';

export const MI = ONE << 20n;
const EPOCH = 1_800_000_000_000;

export const same = (a, b) => a.size === b.size && [...a].every(([key, value]) => b.get(key) === value);

export class ModelCluster {
  now = EPOCH;
  nodes = 10;
  /** A mutating webhook rounds memory up to a multiple of this. */
  memoryGrain = 1n;
  /** What the kubelet says to a resize: apply, restart, ignore, Deferred, Infeasible or Error. */
  verdict = 'apply';
  pods = [];
  #serial = 0;

  constructor(replicas, resources) {
    this.replicas = replicas;
    this.create(resources);
  }

  create(resources) {
    const writer = { manager: 'helm', isNanny: false, at: this.now, ownsResources: true };
    this.workload = {
      uid: `w${++this.#serial}`,
      version: 1,
      resources,
      annotation: undefined,
      writers: [writer],
    };
    this.pods = [];
    while (this.pods.length < this.replicas) this.#addPod();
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

  writeTemplate(manager, changes, annotation = this.workload.annotation) {
    const { workload } = this;
    const writer = this.#writer(manager);
    const others = workload.writers.filter((other) => other.manager !== manager);
    if (changes.length > 0) {
      workload.resources = this.admit(applyChanges(workload.resources, changes));
      workload.writers = [writer, ...others.map((other) => ({ ...other, ownsResources: false }))];
    }
    workload.annotation = annotation;
    workload.version++;
    return workload.resources;
  }

  resizePod(manager, pod, changes) {
    const resources = this.admit(applyChanges(pod.resources, changes));
    if (!same(resources, pod.resources))
      this.#update(pod, { resources, writer: this.#writer(manager), resize: undefined });
    return resources;
  }

  /** Carries out an action of the nanny's, and returns the resources that were stored. */
  apply(action) {
    const pod = action.pod && this.pods.find(({ uid }) => uid === action.pod.uid);
    if (pod) return this.resizePod('pod-nanny', pod, action.changes);
    return this.writeTemplate('pod-nanny', action.changes ?? [], formatAnnotation(action.stored));
  }

  lookUp() {
    return { pods: this.podsView() };
  }

  oomKill(pod) {
    this.#update(pod, { oomKills: [{ container: 'main', at: this.now }] });
  }

  /** Lets time pass, in which the controller replaces one pod and the kubelet reports on all. */
  advance(milliseconds) {
    this.now += milliseconds;
    for (const pod of this.pods) this.#report(pod);
    const outdated = this.pods.find((pod) => this.isOutdated(pod));
    if (outdated) this.pods = this.pods.filter((pod) => pod !== outdated);
    while (this.pods.length < this.replicas) this.#addPod();
  }

  isOutdated(pod) {
    return !same(pod.template, this.workload.resources);
  }

  workloadView(wall) {
    const { uid, resources, annotation, writers } = this.workload;
    return { uid, resources, writers, stored: parseAnnotation(annotation, wall) };
  }

  podsView() {
    const pods = this.pods.map(({ resources, enacted, template: _, ...pod }) => ({
      ...pod,
      shape: { resources, enacted, restartsOn: this.restartsOn ?? [], incomplete: false },
    }));
    const outdated = new Set(this.pods.filter((pod) => this.isOutdated(pod)).map(({ uid }) => uid));
    return { pods, complete: true, outdated, denied: undefined };
  }

  #report(pod) {
    if (pod.phase === 'pending') return this.#update(pod, { phase: 'running', ready: true });
    if (same(pod.resources, pod.enacted)) {
      if (pod.resize || (!pod.ready && this.verdict !== 'restart'))
        this.#update(pod, { resize: undefined, ready: true });
    } else if (this.verdict === 'apply' || this.verdict === 'restart') {
      const ready = !(this.verdict === 'restart' && this.restartsOn);
      this.#update(pod, { enacted: pod.resources, resize: undefined, ready });
    } else if (this.verdict !== 'ignore' && pod.resize?.reason !== this.verdict)
      this.#update(pod, { resize: { reason: this.verdict, message: '' } });
  }

  #addPod() {
    const name = `pod-${++this.#serial}`;
    const { resources } = this.workload;
    this.pods.push({
      uid: name,
      name,
      version: '0',
      isOwn: false,
      createdAt: this.now,
      phase: 'pending',
      ready: false,
      readyChangedAt: this.now,
      template: resources,
      resources,
      enacted: resources,
      writer: this.#writer('kube-controller-manager'),
      oomKills: [],
    });
  }

  #update(pod, changes) {
    if ('ready' in changes && changes.ready !== pod.ready) pod.readyChangedAt = this.now;
    Object.assign(pod, changes, { version: `${++this.#serial}` });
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

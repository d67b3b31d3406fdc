import type { Api } from '../kube/api/api.ts';
import { NAMESPACES, workloadType } from '../kube/api/calls.ts';
import type { KubeObject } from '../kube/collections/list.ts';
import type { WatchPolicy } from '../kube/collections/mirror.ts';
import { podNamePattern } from '../kube/workloads/pod-names.ts';
import {
  type ActiveVpa,
  digestVpa,
  VPA_KIND,
  type VpaObject,
} from '../kube/workloads/vertical-autoscalers.ts';
import type { WorkloadObject } from '../kube/workloads/workload.ts';
import type { SelectionStatus } from '../report/selection-report.ts';
import type { Policy } from '../sizing/policy.ts';
import { isCustom, type WorkloadRef } from '../sizing/resources.ts';
import { type Candidate, digestCandidate } from './candidate.ts';
import { Listing } from './listing.ts';
import { NO_SELECTION, select } from './select.ts';

type Labelled = readonly [name: string, labels: Record<string, string> | undefined];

export interface Found extends SelectionStatus {
  /** With the selected targets after the named ones. */
  policy: Policy;
}

/** Follows the workloads and namespaces that a policy's selectors choose from. It is loaded only for such a policy. */
export class Finder {
  readonly #api: Api;
  readonly #watchPolicy: WatchPolicy | undefined;
  readonly #ownPod: { namespace: string; name: string | undefined } | undefined;
  #workloads = new Map<string, Listing<WorkloadObject, Candidate>>();
  #vpas = new Map<string, Listing<VpaObject, ActiveVpa>>();
  #namespaces = new Map<string, Listing<KubeObject, Labelled>>();
  #policy: Policy = { targets: [] };
  #selection = NO_SELECTION;

  constructor(
    api: Api,
    watchPolicy: WatchPolicy | undefined,
    ownPod?: { namespace: string; name: string | undefined },
  ) {
    this.#api = api;
    this.#watchPolicy = watchPolicy;
    this.#ownPod = ownPod;
  }

  adopt(policy: Policy): void {
    const { selectors = [] } = policy;
    const refs = selectors.flatMap(({ templates }) => templates.map(({ workload }) => workload));
    const widest = (some: WorkloadRef[]) =>
      some.some(({ namespace }) => !namespace) ? [''] : some.map(({ namespace }) => namespace);
    const places = [...Map.groupBy(refs, ({ kind }) => kind)].flatMap(([kind, own]) =>
      widest(own).map((namespace) => `${kind} ${namespace}`),
    );
    this.#policy = policy;
    this.#workloads = this.#keep(this.#workloads, places, (place) => {
      const [kind, namespace] = place.split(' ') as [WorkloadRef['kind'], string];
      const type = isCustom({ kind }) ? (kind as `${string}.${string}`) : workloadType(kind);
      return { type, namespace, metadataOnly: isCustom({ kind }), digest: digestCandidate(kind) };
    });
    this.#vpas = this.#keep(this.#vpas, widest(refs), (namespace) => ({
      type: VPA_KIND,
      namespace,
      isOptional: true,
      digest: digestVpa,
    }));
    this.#namespaces = this.#keep(
      this.#namespaces,
      selectors.some(({ namespaceLabels }) => namespaceLabels) ? [''] : [],
      () => ({
        type: NAMESPACES,
        metadataOnly: true,
        digest: ({ metadata }: KubeObject): Labelled => [metadata?.name ?? '', metadata?.labels],
      }),
    );
  }

  /** Brings every list up to date, as far as the server allows. It never throws. */
  async refresh(): Promise<void> {
    await Promise.all(this.#listings().map((listing) => listing.refresh()));
  }

  /** It goes by the last whole lists, and makes no request. */
  find(): Found {
    const itemsOf = <Kept>(listings: ReadonlyMap<string, { tally: ReadonlyMap<string, Kept> | undefined }>) =>
      [...listings.values()].flatMap(({ tally }) => [...(tally?.values() ?? [])]);
    // A workload is not taken before it is known whether a VerticalPodAutoscaler has it.
    const knowsVpas = this.#vpas.values().every(({ tally }) => tally);
    const { namespace, name: ownPod = '' } = this.#ownPod ?? {};
    this.#selection = select(
      this.#policy,
      {
        candidates: knowsVpas ? itemsOf(this.#workloads) : [],
        namespaces: this.#namespaces.get('')?.tally && new Map(itemsOf(this.#namespaces)),
        vpas: itemsOf(this.#vpas),
        kindOf: ({ kind }) => this.#api.typeOf(kind).kind,
        isOwn: (ref) =>
          ref.namespace === namespace &&
          ownPod.startsWith(ref.name) &&
          new RegExp(`^(${podNamePattern(ref, [])})$`).test(ownPod),
      },
      this.#selection,
    );
    const { chosen, passedOver } = this.#selection;
    const selected = [...chosen.values()].flatMap(({ targets }) => targets);
    return {
      policy: { ...this.#policy, targets: [...this.#policy.targets, ...selected] },
      selected: [...chosen.keys()],
      passedOver,
      problems: this.#listings().flatMap(({ problem }) => problem ?? []),
    };
  }

  stopWatching(): void {
    for (const listing of this.#listings()) listing.close();
  }

  #listings() {
    return [...this.#workloads.values(), ...this.#vpas.values(), ...this.#namespaces.values()];
  }

  /** The listings for these keys. Those that were there go on, and the rest are closed. */
  #keep<T extends KubeObject, Kept>(
    former: ReadonlyMap<string, Listing<T, Kept>>,
    keys: readonly string[],
    subjectOf: (key: string) => ConstructorParameters<typeof Listing<T, Kept>>[1],
  ): Map<string, Listing<T, Kept>> {
    for (const [key, listing] of former) if (!keys.includes(key)) listing.close();
    return new Map(
      keys.map((key) => [key, former.get(key) ?? new Listing(this.#api, subjectOf(key), this.#watchPolicy)]),
    );
  }
}

/** For a command, which looks once. */
export async function findOnce(api: Api, policy: Policy): Promise<Found> {
  const finder = new Finder(api, undefined);
  finder.adopt(policy);
  await finder.refresh();
  return finder.find();
}

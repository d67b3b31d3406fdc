// Where well-known operators keep what the nanny needs, from each project's API types. The chart has a generated copy.
import type { WorkloadRef } from '../../sizing/resources.ts';
import type { ResourceType } from '../api/calls.ts';

export interface KnownKind {
  /** The path of each container's resources. */
  resources: Record<string, string>;
  /** A list of containers whose resources win over those, value by value. */
  overrides?: string;
  /** A label selector, in which NAMESPACE and NAME stand for the object's, and CONTAINER for the container's name. */
  pods: string;
  /** The workload that its operator makes, as its kind and a regular expression for its name, likewise. */
  makes: `${'Deployment' | 'StatefulSet' | 'Any'}/${string}`;
  /** A path that has a better one, once the operator has written it. */
  podsAt?: string;
  /** The path of the count of replicas, where `/scale` is missing or sets shards. False where the count is not ours to set. */
  replicas?: string | false;
  /** Set for a cluster-scoped kind, whose pods are always there. */
  podsNamespace?: string;
  /** Set if the operator copies the resource's labels and annotations to the pods, which restarts them. */
  copiesMetadata?: true;
}

const instanceOf = (name: string) => `app.kubernetes.io/name=${name},app.kubernetes.io/instance=NAME`;

export const KNOWN_KINDS: Record<string, KnownKind> = {
  'prometheuses.monitoring.coreos.com': {
    resources: { prometheus: 'spec.resources' },
    overrides: 'spec.containers',
    pods: instanceOf('prometheus'),
    makes: 'StatefulSet/prometheus-NAME(-shard-[0-9]+)?',
    podsAt: 'status.selector',
    replicas: 'spec.replicas',
  },
  'prometheusagents.monitoring.coreos.com': {
    resources: { prometheus: 'spec.resources' },
    overrides: 'spec.containers',
    pods: instanceOf('prometheus-agent'),
    makes: 'Any/prom-agent-NAME(-shard-[0-9]+)?',
    podsAt: 'status.selector',
    replicas: 'spec.replicas',
  },
  'alertmanagers.monitoring.coreos.com': {
    resources: { alertmanager: 'spec.resources' },
    overrides: 'spec.containers',
    pods: instanceOf('alertmanager'),
    makes: 'StatefulSet/alertmanager-NAME',
    podsAt: 'status.selector',
  },
  'thanosrulers.monitoring.coreos.com': {
    resources: { 'thanos-ruler': 'spec.resources' },
    overrides: 'spec.containers',
    pods: 'thanos-ruler=NAME',
    makes: 'StatefulSet/thanos-ruler-NAME',
    replicas: 'spec.replicas',
  },
  'vmagents.operator.victoriametrics.com': {
    resources: { vmagent: 'spec.resources' },
    pods: instanceOf('vmagent'),
    makes: 'Any/vmagent-NAME(-[0-9]+)?',
    replicas: 'spec.replicaCount',
  },
  'vmsingles.operator.victoriametrics.com': {
    resources: { vmsingle: 'spec.resources' },
    pods: instanceOf('vmsingle'),
    makes: 'Deployment/vmsingle-NAME',
    replicas: false,
  },
  'opentelemetrycollectors.opentelemetry.io': {
    resources: { 'otc-container': 'spec.resources' },
    // Its `status.scale.selector` has the image's version, and so loses the pods at each upgrade.
    pods: 'app.kubernetes.io/component=opentelemetry-collector,app.kubernetes.io/instance=NAMESPACE.NAME',
    makes: 'Any/NAME-collector',
    copiesMetadata: true,
  },
  'installations.operator.tigera.io': {
    resources: {
      'calico-typha': 'spec.typhaDeployment.spec.template.spec.containers[name=calico-typha].resources',
      'calico-node': 'spec.calicoNodeDaemonSet.spec.template.spec.containers[name=calico-node].resources',
    },
    pods: 'k8s-app=CONTAINER',
    makes: 'Any/CONTAINER',
    replicas: false,
    podsNamespace: 'calico-system',
  },
};

/** Before discovery, a kind that the table does not know is taken to have a scale. */
export const usesScale = ({ kind }: WorkloadRef, { hasScale = true }: ResourceType): boolean =>
  hasScale && KNOWN_KINDS[kind]?.replicas === undefined;

/** A workload in the namespace that its pods are in. `fallback` is for a name that has none. */
export const placedIn = (
  { kind, name, namespace }: Omit<WorkloadRef, 'namespace'> & { namespace?: string },
  fallback: string,
): WorkloadRef => ({ kind, name, namespace: KNOWN_KINDS[kind]?.podsNamespace ?? namespace ?? fallback });

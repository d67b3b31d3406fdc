import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import { podAllowancesOf } from '../kube/capacity/namespace-limits.ts';
import { containersOf, layoutOf, writersOf } from '../kube/workloads/containers.ts';
import { rolloutOf } from '../kube/workloads/rollout.ts';
import type { Workload } from '../kube/workloads/workload.ts';
import { fingerprintOf } from '../planner/fingerprint.ts';
import type { Pause, WorkloadView } from '../planner/observation.ts';
import type { StoredState } from '../planner/state.ts';
import { slotsOf, type Target } from '../sizing/policy.ts';
import { containersIn } from '../sizing/resources.ts';
import { quote } from '../util/text.ts';

export const PAUSE_ANNOTATION = 'pod-nanny/paused';

const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)$/i;

/** What the planner sees of a workload. Parts that a quiet poll never looks at are worked out on demand. */
export function viewOf(workload: Workload, target: Target, stored: StoredState): WorkloadView {
  const { metadata = {}, spec } = workload.object;
  return {
    uid: metadata.uid ?? '',
    resources: workload.resources,
    stored,
    pause: parsePause(metadata.annotations?.[PAUSE_ANNOTATION]),
    rollout: rolloutOf(workload),
    get writers() {
      return writersOf(metadata.managedFields, slotsOf(target));
    },
    get layout() {
      return layoutOf(spec?.template.spec);
    },
    get podAllowances() {
      return podAllowancesOf(spec?.template.spec);
    },
    get templateFingerprint() {
      return fingerprintOf([JSON.stringify(withoutSizes(spec?.template, containersIn(target.rules)))]);
    },
  };
}

/** Whoever wrote a value that cannot be read wanted the nanny to stop, so that pauses too. */
export function parsePause(text: string | undefined): Pause | undefined {
  if (text === undefined || /^false$/i.test(text.trim())) return undefined;
  if (/^true$/i.test(text.trim())) return { until: Number.POSITIVE_INFINITY };
  const [, day, time, zone] = TIME.exec(text.trim()) ?? [];
  const until = Date.parse(`${day}T${time}${zone?.toUpperCase()}`);
  return Number.isNaN(until) ? { until: Number.POSITIVE_INFINITY, unreadable: quote(text) } : { until };
}

/** `kubectl rollout restart` changes nothing that could be to blame for a failure, so its mark is left out too. */
function withoutSizes({ metadata, spec }: V1PodTemplateSpec = {}, managed: string[]): unknown {
  const { [RESTARTED_AT]: _, ...annotations } = metadata?.annotations ?? {};
  const containers = containersOf(spec).map((one) =>
    managed.includes(one.name) ? { ...one, resources: undefined } : one,
  );
  return [metadata?.labels, annotations, { ...spec, containers, initContainers: undefined }];
}

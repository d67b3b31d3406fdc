import type { WorkloadEvent } from '../kube/events.ts';
import type { Resize } from '../planner/actions.ts';
import type { Condition, TargetStatus, ValueStatus } from '../planner/status.ts';
import { describeCounts } from '../sizing/policy.ts';
import { type Change, describeChanges, describeSlot, formatValue, isReplicas } from '../sizing/resources.ts';

/** The words for a happening: a log line, and perhaps an Event. */
export interface Announcement {
  level: 'info' | 'warn';
  message: string;
  fields: object;
  event?: WorkloadEvent | undefined;
}

export function announce(id: string, { counts = {}, happenings }: TargetStatus): Announcement[] {
  const podResizes = happenings.filter((happening) => happening.kind === 'resize-pod');
  const describe = ({ changes }: Resize) => `for ${describeCounts(counts)}: ${describeChanges(changes)}`;
  const line = (what: string, { changes, reason }: Resize, why = `because ${reason}`) => ({
    message: `${what} for ${describeCounts(counts)} (${describeChanges(changes)}), ${why}`,
    fields: { counts, changes: changeFields(changes), reason },
  });

  return happenings.flatMap((happening): Announcement | [] => {
    switch (happening.kind) {
      case 'write-workload': {
        const { fallback, rollback, reason } = happening;
        if (rollback) {
          const event = warning(
            'ResizeRolledBack',
            `Rolled back ${describeChanges(happening.changes)}, because ${reason}`,
          );
          return { level: 'warn', ...line(`rolled back ${id}`, happening), event };
        }
        if (happening.changes.some(isReplicas))
          return {
            level: 'info',
            ...line(`scaled ${id}`, happening),
            event: normal('Scaled', `Scaled ${describe(happening)}`),
          };
        if (!fallback)
          return {
            level: 'info',
            ...line(`resized ${id}`, happening),
            event: normal('Resized', `Resized ${describe(happening)}`),
          };
        const { message, fields } = line(
          `resized ${id}`,
          happening,
          `falling back to the template because ${fallback}`,
        );
        const event = warning(
          'InPlaceResizeFellBack',
          `Wrote the template ${describe(happening)}. Cause: ${fallback}`,
        );
        return { level: 'warn', message, fields: { ...fields, fallback }, event };
      }
      case 'resize-pod': {
        const pod = happening.pod.name;
        if (happening.rollback) {
          const { message, fields } = line(`rolled back pod ${pod} of ${id}`, happening);
          const event = warning(
            'ResizeRolledBack',
            `Rolled back pod ${pod} (${describeChanges(happening.changes)}), because ${happening.reason}`,
          );
          return { level: 'warn', message, fields: { ...fields, pod }, event };
        }
        const { message, fields } = line(`requested an in-place resize of pod ${pod} of ${id}`, happening);
        // One Event stands for all the pods of a poll.
        const pods = podResizes.map((resize) => resize.pod.name).join(', ');
        const event = normal('InPlaceResizeRequested', `Requested ${describe(happening)}. Pods: ${pods}`);
        return {
          level: 'info',
          message,
          fields: { ...fields, pod },
          event: happening === podResizes[0] ? event : undefined,
        };
      }
      case 'pods-applied': {
        const { pods } = happening;
        return {
          level: 'info',
          message: `the kubelet applied the in-place resize of ${pods.join(', ')}`,
          fields: { pods },
          event: normal('InPlaceResizeApplied', `Applied by the kubelet. Pods: ${pods.join(', ')}`),
        };
      }
      case 'evict-pod': {
        const pod = happening.pod.name;
        const why = 'it was stuck at a size that it cannot run at';
        return {
          level: 'warn',
          message: `evicted pod ${pod} of ${id}, because ${why}`,
          fields: { pod },
          event: warning('StuckPodEvicted', `Evicted pod ${pod}, because ${why}`),
        };
      }
      case 'trial-ended': {
        const { passed, changes } = happening;
        const ending = passed
          ? 'has passed its trial'
          : 'is no longer on trial, because its pods can no longer show whether it works';
        return {
          level: 'info',
          message: `the resize of ${id} (${describeChanges(changes)}) ${ending}`,
          fields: { changes: changeFields(changes) },
        };
      }
      default:
        return [];
    }
  });
}

const normal = (reason: string, message: string): WorkloadEvent => ({ type: 'Normal', reason, message });
export const warning = (reason: string, message: string): WorkloadEvent => ({
  type: 'Warning',
  reason,
  message,
});

export const changeFields = (changes: readonly Change[]) =>
  changes.map(({ container, field, resource, from, to }) => ({
    container,
    field,
    resource,
    from: formatValue(from, resource),
    to: formatValue(to, resource),
  }));

/** Each value that a cap holds down, in a clause. */
export const describeCaps = (values: readonly ValueStatus[]): string[] =>
  values.flatMap(({ wanted, cappedBy, ...slot }) => {
    return cappedBy
      ? [`${describeSlot(slot)} is held at ${formatValue(wanted, slot.resource)} by ${cappedBy}`]
      : [];
  });

/** The reason of each condition's Event. A trial has none, since the Event of its resize tells of it. */
export const CONDITION_REASONS: Record<Condition['type'], string | undefined> = {
  'on-trial': undefined,
  blocked: 'ResizeBlocked',
  'rolled-back': 'ResizeBounded',
  'failed-size': 'ResizeFailed',
  'stuck-pod': 'PodStuck',
  'oom-loop': 'OOMLoop',
  paused: 'ResizePaused',
  absent: 'Absent',
};

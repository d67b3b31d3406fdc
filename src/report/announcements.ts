import type { WorkloadEvent } from '../kube/events.ts';
import type { Resize } from '../planner/actions.ts';
import type { TargetStatus, ValueStatus } from '../planner/status.ts';
import { describeCounts } from '../sizing/policy.ts';
import { type Change, describeChanges, formatValue } from '../sizing/resources.ts';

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
      case 'write-template': {
        const { fallback } = happening;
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
  values.flatMap(({ container, field, resource, wanted, cappedBy }) => {
    const cap = cappedBy === 'limit' ? 'the limit, which it may not pass' : 'its maximum';
    return cappedBy
      ? [`${field}.${resource} of ${container} is held at ${formatValue(wanted, resource)} by ${cap}`]
      : [];
  });

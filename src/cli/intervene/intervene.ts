// `pause`, `resume` and `undo`. Each is one write of the workload, and needs no access to the nanny's pod.
import type { Flags } from '../../config/flags/flags.ts';
import { workload } from '../../config/values/names.ts';
import { isConflict } from '../../kube/api/errors.ts';
import type { Workload } from '../../kube/workloads/workload.ts';
import { WorkloadClient, type WorkloadWrite } from '../../kube/workloads/workload-client.ts';
import { planResume, planUndo } from '../../planner/intervention.ts';
import { ANNOTATION, formatAnnotation, parseAnnotation } from '../../reconcile/annotation.ts';
import { PAUSE_ANNOTATION } from '../../reconcile/workload-view.ts';
import { describeChanges, isReplicas, workloadId } from '../../sizing/resources.ts';
import { jittered } from '../../util/backoff.ts';
import { formatTime, printable } from '../../util/text.ts';
import { sleep } from '../../util/wait.ts';
import type { CommandLine } from '../arguments/commands.ts';
import { connect } from '../connect.ts';
import { type Outcome, say } from '../outcome.ts';

const ATTEMPTS_ON_CONFLICT = 5;

type Intervention =
  { write: Pick<WorkloadWrite, 'changes' | 'annotations'>; said: string } | { refusal: string };

export async function intervene(
  { command, flags, operands }: CommandLine,
  version: string,
): Promise<Outcome> {
  const { api, namespace, server } = await connect(flags, version);
  const ref = { ...workload.parse(operands[0] ?? ''), namespace };
  const client = new WorkloadClient(api, ref);
  const subject = `${workloadId(ref)} on ${server}`;
  const decideOn = command === 'pause' ? pause : command === 'resume' ? resume : undo;
  for (let attempt = 1; ; attempt++) {
    const read = await client.read();
    const intervention = decideOn(read, flags, Date.now());
    if ('refusal' in intervention) {
      say(`nothing was changed in ${subject}, because ${intervention.refusal}`);
      return { status: 1 };
    }
    try {
      await client.write(read, intervention.write);
      return { text: printable(`${subject}: ${intervention.said}`), status: 0 };
    } catch (error) {
      if (!isConflict(error) || attempt === ATTEMPTS_ON_CONFLICT) throw error;
      await sleep(jittered(100 * attempt));
    }
  }
}

/** The laptop's clock may be off, and must not make the nanny's records look as if they came from the future. */
const storedOn = ({ object }: Workload) =>
  parseAnnotation(object.metadata?.annotations?.[ANNOTATION], Number.POSITIVE_INFINITY);

function pauseOf({ for: lengthMs }: Flags, now: number) {
  const until = lengthMs === undefined ? undefined : formatTime(now + lengthMs);
  return {
    annotations: { [PAUSE_ANNOTATION]: until ?? 'true' },
    said: `paused until ${until ?? 'you resume it'}`,
  };
}

function pause(_: Workload, flags: Flags, now: number): Intervention {
  const { annotations, said } = pauseOf(flags, now);
  return { write: { changes: [], annotations }, said: `${said}.` };
}

function resume(read: Workload, _: Flags, now: number): Intervention {
  const annotations = {
    [PAUSE_ANNOTATION]: null,
    [ANNOTATION]: formatAnnotation(planResume(storedOn(read), now)),
  };
  return {
    write: { changes: [], annotations },
    said: "resumed. Any rollback's bound and any fight's hold are lifted.",
  };
}

function undo(read: Workload, flags: Flags, now: number): Intervention {
  const undoing = planUndo(storedOn(read), read.resources, now);
  if ('refusal' in undoing) return { refusal: `${undoing.refusal}. To stop the nanny, use pause` };
  const { changes, stored, of } = undoing;
  const paused = pauseOf(flags, now);
  const stuck =
    read.ref.kind === 'StatefulSet' && !changes.some(isReplicas)
      ? ' A StatefulSet does not replace a pod that is not ready, so delete any such pod.'
      : '';
  return {
    write: { changes, annotations: { ...paused.annotations, [ANNOTATION]: formatAnnotation(stored) } },
    said: `undid the change of ${formatTime(of.at)} (${describeChanges(changes)}), and ${paused.said}.${stuck}`,
  };
}

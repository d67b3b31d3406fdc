// `pause`, `resume`, `undo` and `forget`. Each is one write of the workload, with one of each pod to undo a resize in place, and needs no access to the nanny's pod.
import type { Flags } from '../../config/flags/flags.ts';
import { workload } from '../../config/values/names.ts';
import { isConflict } from '../../kube/api/errors.ts';
import { placedIn } from '../../kube/custom/known-kinds.ts';
import type { Workload, WorkloadWrite } from '../../kube/workloads/workload.ts';
import { clientFor } from '../../kube/workloads/workload-client.ts';
import { planForget, planResume, planUndo } from '../../planner/history/intervention.ts';
import { ANNOTATION, formatAnnotation, parseAnnotation } from '../../reconcile/annotation/annotation.ts';
import { pauseMetadata } from '../../reconcile/pause.ts';
import { type Change, describeChanges, workloadId } from '../../sizing/resources.ts';
import { jittered } from '../../util/backoff.ts';
import { formatTime, printable } from '../../util/text.ts';
import { sleep } from '../../util/wait.ts';
import type { CommandLine, CommandName } from '../arguments/commands.ts';
import { connect } from '../connect.ts';
import { type Outcome, say } from '../outcome.ts';
import { putPodsBack } from './undo-pods.ts';

const ATTEMPTS_ON_CONFLICT = 5;
const TOO_NEW = { refusal: 'its history is of a newer version; use a newer pod_nanny' };

type Intervention =
  | {
      write: Pick<WorkloadWrite, 'changes' | 'annotations' | 'labels'>;
      said: string;
      inPlace?: readonly Change[];
    }
  | { refusal: string };

const INTERVENTIONS: Partial<Record<CommandName, typeof pause>> = { pause, resume, undo, forget };

export async function intervene(
  { command, flags, operands }: CommandLine,
  version: string,
): Promise<Outcome> {
  const { api, namespace, server } = await connect(flags, version);
  const ref = placedIn(workload.parse(operands[0] ?? ''), namespace);
  const client = await clientFor(api, ref);
  const subject = `${workloadId(ref)} on ${server}`;
  const decideOn = INTERVENTIONS[command] ?? pause;
  for (let attempt = 1; ; attempt++) {
    const read = await client.read();
    const intervention = decideOn(read, flags, Date.now());
    if ('refusal' in intervention) {
      say(`nothing was changed in ${subject}, because ${intervention.refusal}`);
      return { status: 1 };
    }
    // Whoever may not resize the pods is told so before anything is changed.
    const [refusal] = intervention.inPlace
      ? await putPodsBack(api, read, intervention.inPlace, { dryRun: true })
      : [];
    if (refusal) {
      say(`nothing was changed in ${subject}, because ${refusal}`);
      return { status: 1 };
    }
    try {
      await client.write(read, intervention.write);
    } catch (error) {
      if (!isConflict(error) || attempt === ATTEMPTS_ON_CONFLICT) throw error;
      await sleep(jittered(100 * attempt));
      continue;
    }
    // The nanny is paused by now, so it leaves the pods to this command.
    const problems = intervention.inPlace ? await putPodsBack(api, read, intervention.inPlace) : [];
    for (const problem of problems) say(problem);
    return { text: printable(`${subject}: ${intervention.said}`), status: Number(problems.length > 0) };
  }
}

/** The laptop's clock may be off, and must not make the nanny's records look as if they came from the future. */
const annotationOf = ({ object }: Workload) =>
  parseAnnotation(object.metadata?.annotations?.[ANNOTATION], Number.POSITIVE_INFINITY);

function pauseOf({ for: lengthMs }: Flags, now: number) {
  const until = lengthMs === undefined ? undefined : formatTime(now + lengthMs);
  return { metadata: pauseMetadata(until ?? 'true'), said: `paused until ${until ?? 'you resume it'}` };
}

function pause(_: Workload, flags: Flags, now: number): Intervention {
  const { metadata, said } = pauseOf(flags, now);
  return { write: { changes: [], ...metadata }, said: `${said}.` };
}

function resume(read: Workload, _: Flags, now: number): Intervention {
  const { history, problem } = annotationOf(read);
  const { annotations, labels } = pauseMetadata(undefined);
  if (problem === 'newer')
    return {
      write: { changes: [], annotations, labels },
      said: 'resumed. Its history is of a newer version, and is left as it is.',
    };
  return {
    write: {
      changes: [],
      labels,
      annotations: { ...annotations, [ANNOTATION]: formatAnnotation(planResume(history, now)) },
    },
    said: 'resumed. Any backoff from a failed size or from another writer is lifted.',
  };
}

function undo(read: Workload, flags: Flags, now: number): Intervention {
  const { history: stored, problem } = annotationOf(read);
  if (problem === 'newer') return TOO_NEW;
  const undoing = planUndo(stored, read.resources, now);
  if ('refusal' in undoing) return { refusal: `${undoing.refusal}. To stop the nanny, use pause` };
  const { changes, history, of } = undoing;
  const { metadata, said } = pauseOf(flags, now);
  const inPlace = of.strategy === 'InPlace';
  const stuck =
    read.ref.kind === 'StatefulSet' && of.strategy === 'Template'
      ? ' A StatefulSet does not replace a pod that is not ready, so delete any such pod.'
      : '';
  return {
    write: {
      ...metadata,
      changes: inPlace ? [] : changes,
      annotations: { ...metadata.annotations, [ANNOTATION]: formatAnnotation(history) },
    },
    inPlace: inPlace ? changes : undefined,
    said: `undid the change of ${formatTime(of.at)} (${describeChanges(changes)})${inPlace ? ' in place' : ''}, and ${said}.${stuck}`,
  };
}

function forget(read: Workload, _: Flags, now: number): Intervention {
  const { history, problem } = annotationOf(read);
  if (problem === 'newer') return TOO_NEW;
  return {
    write: { changes: [], annotations: { [ANNOTATION]: formatAnnotation(planForget(history, now)) } },
    said: 'what was learnt is forgotten. It goes back to its formulas, and learns anew.',
  };
}

// Carries out a person's command. It is one write of the workload, with one of each pod to undo a resize in place, and needs no access to the nanny's pod.
import { ApiError, isConflict, WorkloadError } from '../../kube/api/errors.ts';
import type { Workload } from '../../kube/workloads/workload.ts';
import { clientFor } from '../../kube/workloads/workload-client.ts';
import { type WorkloadRef, workloadId } from '../../sizing/resources.ts';
import { jittered } from '../../util/backoff.ts';
import { printable } from '../../util/text.ts';
import { sleep } from '../../util/wait.ts';
import { type CommandLine, invocation } from '../arguments/commands.ts';
import { type Connected, connect } from '../connect.ts';
import { findManaged, readInstalled } from '../installed-nanny.ts';
import { annotationOf, namedBy } from '../named-workload.ts';
import { type Outcome, say } from '../outcome.ts';
import { INTERVENTIONS, type Request } from './interventions.ts';
import { putPodsBack } from './undo-pods.ts';

const ATTEMPTS_ON_CONFLICT = 5;

export async function intervene(line: CommandLine, version: string): Promise<Outcome> {
  if (!line.flags.all) {
    const connected = await connect(line.flags, version);
    const { ref, isChosen } = namedBy(line.operands[0] ?? '', connected.namespace);
    return interveneIn(ref, line, connected, isChosen);
  }
  const managed = await findManaged(line, version);
  const outcomes: Outcome[] = [];
  // One workload that fails must not keep the others from being paused.
  for (const { workload, optional } of new Map(
    managed.policy.targets.map((target) => [workloadId(target.workload), target]),
  ).values()) {
    const outcome = await interveneIn(workload, line, managed, () => true).catch((error) => {
      if (!(error instanceof ApiError || error instanceof WorkloadError)) throw error;
      if (optional && error.absent) return { status: 0 };
      say(error.message);
      return { status: 1 };
    });
    outcomes.push(outcome);
  }
  return {
    text: outcomes.flatMap(({ text }) => text ?? []).join('\n') || undefined,
    status: Math.max(0, ...outcomes.map(({ status }) => status)),
  };
}

async function interveneIn(
  ref: WorkloadRef,
  line: CommandLine,
  connected: Connected,
  isChosen: Request['isChosen'],
): Promise<Outcome> {
  const { command, flags } = line;
  const { api, server } = connected;
  const client = await clientFor(api, ref);
  const subject = `${workloadId(ref)} on ${server}`;
  const refuse = (why: string) => {
    say(`nothing was changed in ${subject}, because ${why}`);
    return { status: 1 };
  };
  for (let attempt = 1; ; attempt++) {
    const read = await client.read();
    const intervention = INTERVENTIONS[command]?.(read, { flags, now: Date.now(), isChosen }) ?? {
      refusal: 'there is no such command',
    };
    if ('refusal' in intervention) return refuse(intervention.refusal);
    const { write, inPlace, said } = intervention;
    // Whoever may not resize the pods is told so before anything is changed.
    const [refusal] = inPlace ? await putPodsBack(api, read, inPlace, { dryRun: true }) : [];
    if (refusal) return refuse(refusal);
    try {
      await client.write(read, { ...write, dryRun: flags['dry-run'] });
    } catch (error) {
      if (!isConflict(error) || attempt === ATTEMPTS_ON_CONFLICT) throw error;
      await sleep(jittered(100 * attempt));
      continue;
    }
    if (await warnIfNanny(read, line, connected)) return { status: 0 };
    // The nanny is paused by now, so it leaves the pods to this command.
    const problems = inPlace && !flags['dry-run'] ? await putPodsBack(api, read, inPlace) : [];
    for (const problem of problems) say(problem);
    return { text: printable(`${subject}: ${said}`), status: Number(problems.length > 0) };
  }
}

/** People name the nanny's own workload when they mean to stop the nanny. */
async function warnIfNanny(
  read: Workload,
  { command, flags }: CommandLine,
  { api }: Connected,
): Promise<boolean> {
  if (
    flags.all ||
    (command !== 'pause' && command !== 'resume') ||
    annotationOf(read).history.revisions.length > 0
  )
    return false;
  const id = workloadId(read.ref);
  // Whoever may not read its policy is warned all the same.
  const installed = await readInstalled(api, read).catch(() => ({ policy: { targets: [] } }));
  if (!installed || installed.policy.targets.some(({ workload }) => workloadId(workload) === id))
    return false;
  const effect = command === 'pause' ? 'nothing has stopped' : 'nothing has resumed';
  say(
    `warning: ${id} runs the nanny and is not one of its targets, so ${effect}. Run: ${invocation(command)} --all --from=${id}`,
  );
  return true;
}

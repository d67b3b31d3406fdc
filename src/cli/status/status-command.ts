import { scalersIn } from '../../config/input/installed.ts';
import type { ManifestObject } from '../../config/input/manifests.ts';
import { ConfigError } from '../../config/problems.ts';
import { workloadCall } from '../../kube/api/calls.ts';
import { INITIAL_STATE, withTransient } from '../../planner/model/state.ts';
import type { ValueStatus } from '../../planner/model/status.ts';
import type { Context } from '../../reconcile/context.ts';
import { LiveWorkload } from '../../reconcile/live-workload.ts';
import { poll } from '../../reconcile/poll.ts';
import { explainHold } from '../../report/hold-messages.ts';
import { stateOfValue } from '../../report/value-states.ts';
import { type Target, targetId } from '../../sizing/policy.ts';
import { formatValue, slotKey, workloadId } from '../../sizing/resources.ts';
import { createLimiter } from '../../util/limiter.ts';
import { formatJson, formatTable, formatTime, printable } from '../../util/text.ts';
import type { CommandLine } from '../arguments/commands.ts';
import { connect, connectWithSource } from '../connect.ts';
import { configMapsIn } from '../import/import-sources.ts';
import { readScaler } from '../import/read-scaler.ts';
import { adviseOn, contextForOnePoll } from '../one-poll.ts';
import { type Outcome, say } from '../outcome.ts';

/** No delay counts from the start of this process, which is not the nanny's. */
const ONLOOKER = withTransient(INITIAL_STATE, {
  resizedAt: Number.NEGATIVE_INFINITY,
  podWrites: new Map(),
});

/** Shows each managed value and its state, from the workloads and their annotations alone. */
export async function statusCommand(line: CommandLine, version: string): Promise<Outcome> {
  const { api, server, policy, nannyFlags } = await findPolicy(line, version);
  const context = contextForOnePoll(api, policy, nannyFlags, (warning) => say(`warning: ${warning}`));
  const limit = createLimiter(16);
  const targets = await Promise.all(
    policy.targets.map((target) =>
      limit(() => look(context, { ...target, dryRun: target.dryRun || nannyFlags['dry-run'] })),
    ),
  );
  const status = Number(targets.some(({ error }) => error));
  return {
    text: line.flags.output === 'json' ? formatJson({ server, targets }) : asTable(server, targets),
    status,
  };
}

async function findPolicy(line: CommandLine, version: string) {
  const { from } = line.flags;
  if (!from) {
    const { source, ...connected } = await connectWithSource(line, version);
    const { policy, error } = await source.reload();
    if (!policy) throw error;
    return { ...connected, policy, nannyFlags: line.flags };
  }

  const connected = await connect(line.flags, version);
  const ref = { ...from, namespace: connected.namespace };
  const object = await connected.api.object<ManifestObject>(workloadCall('get', ref));
  const read = await Promise.all(
    scalersIn({ ...object, metadata: { ...ref } }).map((scaler) =>
      readScaler(scaler, configMapsIn(connected.api), { inCluster: true }),
    ),
  );
  if (!read[0])
    throw new ConfigError(
      `--from: no container of ${workloadId(ref)} runs the nanny; name the workload that does`,
    );
  return {
    ...connected,
    policy: { targets: read.flatMap(({ policy }) => policy.targets) },
    nannyFlags: read[0].flags,
  };
}

async function look(context: Context, target: Target) {
  const windowless = { ...target, scaleDownWindowMs: 0 };
  const access = new LiveWorkload(context, target.workload).access(windowless, {
    permit: () => AbortSignal.abort(),
  });
  const { state, status } = await poll(windowless, ONLOOKER, access, 'dry-run');
  const { counts, verdict, conditions } = status;
  const unread = verdict.kind === 'failed' && verdict.stage !== 'write';
  const problem =
    verdict.kind === 'failed'
      ? verdict.failure.message
      : verdict.kind === 'held' && ['fight', 'empty-pool'].includes(verdict.reason) && explainHold(verdict);
  const values = (unread ? [] : status.values).map((value) => {
    const { lastChange, ...standing } = stateOfValue(target, status, state.history, value, Date.now());
    const [actual, wanted] = [value.actual, value.wanted].map((amount) =>
      formatValue(amount, value.resource),
    );
    return {
      value: slotKey(value),
      actual,
      wanted,
      ...standing,
      learning: value.learning && describeLearning(value.learning, value.resource),
      lastChange: lastChange && { ...lastChange, at: formatTime(lastChange.at) },
    };
  });
  return {
    target: targetId(target),
    counts,
    pod: status.pod,
    values,
    notes: [
      ...conditions
        .filter(({ type }) => type !== 'on-trial')
        .map(({ type, message }) => (type === 'paused' ? `it ${message}` : message)),
      ...(problem && !unread ? [problem] : []),
      ...status.events.flatMap((entry) => (entry.kind === 'operated' ? `it ${entry.message}` : [])),
      ...(await adviseOn(target, access, status)),
    ],
    error: (unread && problem) || undefined,
  };
}

const describeLearning = (
  learning: NonNullable<ValueStatus['learning']>,
  resource: string,
): Record<string, string | undefined> =>
  Object.fromEntries(
    Object.entries(learning).map(([part, amount]) => [
      part,
      amount === undefined ? undefined : formatValue(amount, resource),
    ]),
  );

function asTable(server: string, targets: Awaited<ReturnType<typeof look>>[]): string {
  const rows = targets.flatMap(({ target, values }) =>
    values.map(({ value, actual = '', wanted = '', state, by, lastChange }) => [
      target,
      value,
      actual,
      wanted,
      by ? `${state} (${by})` : state,
      lastChange
        ? `${lastChange.at}${lastChange.from ? `, from ${lastChange.from}` : ''} (${lastChange.cause})`
        : '-',
    ]),
  );
  const notes = targets.flatMap(({ target, notes, error }) =>
    [...notes, ...(error ? [`could not be read: ${error}`] : [])].map((note) => `${target}: ${note}`),
  );
  const table = formatTable([['TARGET', 'VALUE', 'ACTUAL', 'WANTED', 'STATE', 'LAST CHANGE'], ...rows]);
  const lessons = targets.flatMap(({ target, values }) =>
    values.flatMap(({ value, learning: { peak = '-', formula, learnt = '-' } = {} }) =>
      formula ? [[target, value, peak, formula, learnt]] : [],
    ),
  );
  if (lessons.length > 0)
    table.push('', ...formatTable([['TARGET', 'VALUE', 'PEAK', 'FORMULA', 'LEARNT'], ...lessons]));
  return [`Server: ${server}`, '', ...table, ...(notes.length > 0 ? ['', ...notes] : [])]
    .map(printable)
    .join('\n');
}

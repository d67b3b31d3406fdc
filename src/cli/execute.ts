import manifest from '../../package.json' with { type: 'json' };
import { ConfigError } from '../config/problems.ts';
import { ApiError } from '../kube/api/errors.ts';
import { WorkloadError } from '../reconcile/read-workload.ts';
import { CredentialsError, TransportError } from '../transport/failure.ts';
import { messageOf } from '../util/errors.ts';
import { unlessAborted } from '../util/wait.ts';
import { type CommandLine, parseCommandLine } from './arguments/command-line.ts';
import { type Outcome, say } from './arguments/commands.ts';
import { run } from './run/run.ts';

const LAST_LINES_MS = 250;

/** Runs a command line and returns the exit status: 0, 1 if the work failed, or 2 for bad input. */
export async function execute(argv: readonly string[], stopping: AbortSignal): Promise<number> {
  try {
    const { text, status } = await dispatch(
      await parseCommandLine(argv, process.env),
      manifest.version,
      stopping,
    );
    if (text !== undefined) console.log(text);
    return status;
  } catch (error) {
    if (error instanceof ConfigError) {
      for (const problem of error.problems) say(problem);
      return 2;
    }
    const expected = [CredentialsError, ApiError, TransportError, WorkloadError].some(
      (kind) => error instanceof kind,
    );
    if (!expected && error !== stopping.reason) throw error;
    say(messageOf(error));
    return 1;
  }
}

/** What a running nanny does not need stays on disk. */
async function dispatch(line: CommandLine, version: string, stopping: AbortSignal): Promise<Outcome> {
  const { command, flags } = line;
  if (flags.help) return { text: await (await import('./arguments/help.ts')).renderHelp(command), status: 0 };
  if (flags.version) return { text: `pod-nanny ${version}`, status: 0 };
  switch (command) {
    case 'run': {
      const status = await run(line, version, stopping);
      // A report waits for its reader, but a log that nobody reads must not keep the nanny from stopping.
      setTimeout(() => process.exit(status), LAST_LINES_MS);
      return { status };
    }
    case 'check':
      return unlessAborted((await import('./check/check.ts')).check(line, version), stopping);
    case 'status':
      return unlessAborted(
        (await import('./status/status-command.ts')).statusCommand(line, version),
        stopping,
      );
    case 'pause':
    case 'resume':
    case 'undo':
      return unlessAborted((await import('./intervene/intervene.ts')).intervene(line, version), stopping);
    case 'plan':
      dieOfSignals();
      return (await import('./plan/plan-command.ts')).planCommand(line);
    case 'import':
      dieOfSignals();
      return (await import('./import/import-command.ts')).importCommand(line, version);
  }
}

/** A handler would never get to run in the middle of a long computation. */
const dieOfSignals = () => process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM');

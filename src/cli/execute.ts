import manifest from '../../package.json' with { type: 'json' };
import { ConfigError } from '../config/problems.ts';
import { CredentialsError } from '../transport/failure.ts';
import { printable } from '../util/text.ts';
import { unlessAborted } from '../util/wait.ts';
import { parseCommandLine } from './command-line.ts';
import { run } from './run.ts';

const LAST_LINES_MS = 250;

/** Runs a command line and returns the exit status: 0, 1 if the work failed, or 2 for bad input. */
export async function execute(argv: readonly string[], stopping: AbortSignal): Promise<number> {
  const { version } = manifest;
  try {
    const { command, flags } = parseCommandLine(argv, process.env);
    // What a running nanny does not need stays on disk.
    if (flags.help) return print(await (await import('./help.ts')).renderHelp());
    if (flags.version) return print(`pod-nanny ${version}`);
    if (command === 'plan') {
      // It only computes, so a handler would never get to run.
      process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM');
      return print(await (await import('./plan-command.ts')).planCommand(flags));
    }
    if (command === 'run') {
      const status = await run(flags, version, stopping);
      // A report waits for its reader, but a log that nobody reads must not keep the nanny from stopping.
      setTimeout(() => process.exit(status), LAST_LINES_MS);
      return status;
    }
    const { report, works } = await unlessAborted(
      (await import('./check.ts')).check(flags, version),
      stopping,
    );
    return print(report, works ? 0 : 1);
  } catch (error) {
    if (error instanceof ConfigError) return complain(error.problems, 2);
    if (error instanceof CredentialsError || error === stopping.reason)
      return complain([(error as Error).message], 1);
    throw error;
  }
}

function print(text: string, status = 0): number {
  console.log(text);
  return status;
}

function complain(lines: readonly string[], status: number): number {
  for (const line of lines) console.error(`pod_nanny: ${printable(line)}`);
  return status;
}

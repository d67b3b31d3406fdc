import { flagConflicts } from '../config/flag-conflicts.ts';
import { FLAGS } from '../config/flags.ts';
import { suggest } from '../config/problems.ts';
import { quote } from '../util/text.ts';
import type { CommandLine } from './command-line.ts';
import { accepts, COMMANDS, type CommandName, commandNamed, invocation } from './commands.ts';

/** What is wrong with a command line as a whole, once each flag has been read by itself. */
export function commandProblems({ command, flags, operands }: CommandLine): string[] {
  const { outputs = [], takesNannyFlags } = commandNamed(command);
  const problems = [...flags.given]
    .filter((flag) => flag in FLAGS && !accepts(command, flag))
    .map((flag) => {
      const takers = (Object.keys(COMMANDS) as CommandName[]).filter((name) => accepts(name, flag));
      return `--${flag}: is only for ${takers.map((name) => `\`${invocation(name)}\``).join(' and ')}`;
    });
  if (flags.output && outputs.length > 0 && !outputs.includes(flags.output))
    problems.push(`--output: ${quote(flags.output)} is not known; ${suggest(flags.output, outputs)}`);
  if (flags.given.has('as-group') && !flags.given.has('as'))
    problems.push('--as-group: needs --as, since a group is impersonated only along with a user');
  if (command === 'import' && operands.length > 0 === flags['from-cluster'])
    problems.push('import: reads either files (- is standard input) or --from-cluster; give one of the two');
  if (command === 'run' || takesNannyFlags) problems.push(...flagConflicts(flags, command));
  return problems;
}

import yargs from 'yargs';
import { FLAG_GROUPS, type Flag, type FlagName, IGNORED_FLAGS } from '../../config/flags/flags.ts';
import { boolean } from '../../config/values/values.ts';
import { COMMANDS, type CommandName, commandNamed, invocation } from './commands.ts';

export function renderHelp(name: CommandName): Promise<string> {
  const { summary, usage, example, flags: own, outputs, takesNannyFlags } = commandNamed(name);
  const head = [`${summary}.`, `Usage: ${invocation(name)} ${usage}`];
  const foot = [
    `Examples:\n  ${invocation(name)} ${example}`,
    "Flags have Go's syntax: --flag=value or --flag value, with one dash or two.",
  ];
  if (takesNannyFlags)
    head.push('In place of --policy, it takes the flags of a running nanny, which `pod_nanny --help` lists.');
  if (name === 'run') {
    const others = Object.entries(COMMANDS)
      .slice(1)
      .map(([other, command]) => `  ${other.padEnd(8)}${command.summary}`);
    head.push(`Commands, each with a --help of its own:\n${others.join('\n')}`);
    foot.push(`Accepted and ignored: --${Object.keys(IGNORED_FLAGS).join(', --')}.`);
  }

  const page = yargs([])
    .scriptName('pod_nanny')
    .locale('en')
    .help(false)
    .version(false)
    .wrap(Math.min(process.stdout.columns ?? 110, 110));
  page
    .parserConfiguration({ 'camel-case-expansion': false })
    .usage(head.join('\n\n'))
    .epilogue(foot.join('\n\n'));
  // Only the nanny itself has so many flags that they need headings.
  const isShort = name !== 'run';
  for (const [group, flags] of Object.entries<Record<string, Flag>>(FLAG_GROUPS)) {
    for (const [flag, { type, help, default: fallback }] of Object.entries(flags)) {
      if (!own.includes(flag as FlagName)) continue;
      const placeholder = flag === 'output' ? outputs?.join('|') : type.placeholder;
      const value =
        type === boolean && fallback !== 'true'
          ? ''
          : ` (${placeholder || 'true|false'}${fallback === undefined ? '' : `; default ${fallback}`})`;
      page.option(flag, {
        group: isShort ? 'Flags:' : `${group}:`,
        describe: help + value,
        alias: flag === 'namespace' ? 'n' : undefined,
      });
    }
  }
  return page.getHelp();
}

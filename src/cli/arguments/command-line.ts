import parse from 'yargs-parser/browser';
import { FLAGS, type FlagName, type Flags, IGNORED_FLAGS } from '../../config/flags/flags.ts';
import { ConfigError, nearest } from '../../config/problems.ts';
import { boolean, parseValue, type ValueType } from '../../config/values/values.ts';
import { quote } from '../../util/text.ts';
import { commandProblems } from './command-problems.ts';
import { COMMANDS, type CommandName, commandNamed } from './commands.ts';

const SUBCOMMANDS = Object.keys(COMMANDS).filter((name) => name !== 'run') as CommandName[];

export interface CommandLine {
  command: CommandName;
  flags: Flags;
  operands: string[];
}

const TYPES = new Map<string, ValueType<unknown>>([
  ...Object.entries(FLAGS).map(([name, { type }]) => [name, type] as const),
  ...Object.entries(IGNORED_FLAGS),
]);

const ALIASES = new Map([
  ['h', 'help'],
  ['n', 'namespace'],
  ['o', 'output'],
  ...Object.keys(IGNORED_FLAGS)
    .filter((name) => name.includes('-'))
    .map((name) => [name.replaceAll('-', '_'), name] as const),
]);

const PARSER_OPTIONS = {
  string: [...TYPES.keys()],
  narg: Object.fromEntries([...TYPES.keys()].map((name) => [name, 1])),
  alias: Object.fromEntries(ALIASES),
  configuration: {
    'short-option-groups': false,
    'nargs-eats-options': true,
    'camel-case-expansion': false,
    'dot-notation': false,
    'boolean-negation': false,
    'parse-positional-numbers': false,
  },
};

const FROM_ENVIRONMENT: Partial<Record<FlagName, string[]>> = {
  namespace: ['MY_POD_NAMESPACE', 'MY_NAMESPACE'],
  pod: ['MY_POD_NAME'],
};

/** Throws one `ConfigError` with everything that is wrong. */
export async function parseCommandLine(
  argv: readonly string[],
  env: NodeJS.ProcessEnv,
): Promise<CommandLine> {
  const problems: string[] = [];
  // The parser would drop a last flag that has no value.
  const { _: words, ...parsed } = parse([...argv.map(withBooleanValue), '--'], PARSER_OPTIONS);
  for (const name of Object.keys(parsed)) {
    if (!TYPES.has(ALIASES.get(name) ?? name)) problems.push(unknownFlag(name));
  }

  const command = SUBCOMMANDS.find((name) => name === words[0]) ?? 'run';
  const rest = words.slice(command === 'run' ? 0 : 1).map(String);
  const operands = rest.splice(0, commandNamed(command).operands?.most ?? 0);
  problems.push(...rest.map(strayWord));

  const values: Record<string, unknown> = {};
  const given = new Set<FlagName>();
  for (const [name, type] of TYPES) {
    const flag = name as FlagName;
    const { default: fallback, repeats } = FLAGS[flag] ?? {};
    const texts: unknown[] = [parsed[name] ?? []].flat();
    const read = (text: unknown, origin: string): unknown[] => {
      try {
        // No value starts with two dashes, so there one was forgotten.
        if (typeof text !== 'string' || text.startsWith('--'))
          throw new ConfigError(`needs a value; write --${name}=${type.placeholder}`);
        return [parseValue(type, text)];
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        problems.push(`${origin}: ${error.message}`);
        return [];
      }
    };

    // An empty name or path is an unset one, as in Go, where that is its default.
    const isUnset = (text: unknown) =>
      text === 'MISSING' || (text === '' && fallback === undefined && type.placeholder !== 'QUANTITY');
    const counted = (repeats ? texts : texts.slice(-1)).filter((text) => !isUnset(text));
    const variable = FROM_ENVIRONMENT[flag]?.find((candidate) => env[candidate]);
    if (counted.length > 0) given.add(flag);
    const found =
      counted.length === 0 && variable
        ? read(env[variable], `--${name}, taken from $${variable}`)
        : counted.flatMap((text) => read(text, `--${name}`));
    if (repeats) values[name] = found;
    else if (found.length > 0) values[name] = found[0];
    else if (fallback !== undefined) values[name] = type.parse(fallback);
  }

  const flags = { ...values, given } as unknown as Flags;
  const line = { command, flags, operands };
  if (flags.help || flags.version) return line;
  problems.push(...(await commandProblems(line)));
  if (problems.length > 0) throw new ConfigError(problems);
  return line;
}

/**
 * All that the parser cannot do for Go's syntax. It would take `--once=banana` for false, and the word after
 * `--once` for its value, so every flag is declared as text and a bare boolean is given its value here.
 */
function withBooleanValue(argument: string): string {
  const name = argument.replace(/^--?/, '');
  return name !== argument && TYPES.get(ALIASES.get(name) ?? name) === boolean
    ? `${argument}=true`
    : argument;
}

function unknownFlag(typed: string): string {
  const near = nearest(typed, [...TYPES.keys()]);
  return `--${typed.slice(0, 60)}: is not a flag${near ? `; did you mean --${near}?` : ''}`;
}

function strayWord(word: string): string {
  if (/^(true|false)$/i.test(word))
    return `${quote(word)}: a boolean takes its value after "=", as in --dry-run=${word}`;
  const near = nearest(word, SUBCOMMANDS);
  return `${quote(word)}: is neither a flag nor a subcommand${near ? `; did you mean ${near}?` : ''}`;
}

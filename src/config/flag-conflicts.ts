import { readDefaultConfig } from './dialects.ts';
import { FLAG_GROUPS, type FlagName, type Flags } from './flags.ts';
import { speaksCpvpa } from './from-flags.ts';
import { ConfigError } from './problems.ts';

const namesIn = (group: keyof typeof FLAG_GROUPS) => Object.keys(FLAG_GROUPS[group]) as FlagName[];

/** What is wrong with the flags taken together. A flag whose value was refused still counts as given. */
export function flagConflicts(flags: Flags, command: 'run' | 'plan' | 'check'): string[] {
  const problems: string[] = [];
  const given = (...names: FlagName[]) => names.filter((name) => flags.given.has(name));
  const refuse = (names: FlagName[], why: string) =>
    problems.push(...given(...names).map((name) => `--${name}: ${why}`));

  if (flags.given.has('policy')) {
    const counting = namesIn('What counts').filter((name) => name !== 'use-metrics');
    const sizing: FlagName[] = [
      'deployment',
      'target',
      'container',
      ...namesIn('Sizes'),
      ...namesIn('When and how'),
      ...counting,
    ];
    refuse(sizing, 'cannot be given beside --policy; move it into the policy file');
  } else {
    const workloads = given('deployment', 'target').length;
    if (workloads === 2) problems.push('--target: cannot be given beside --deployment; keep one');
    if (workloads === 0 && command !== 'plan')
      problems.push('--deployment: is required, or else --target or --policy; see --help');

    if (speaksCpvpa(flags)) {
      const amounts = namesIn('Sizes').filter((name) => name !== 'default-config' && name !== 'config-file');
      refuse(
        [...amounts, 'container', 'scaling-mode'],
        "cannot be given beside cpvpa's JSON, which sets the sizes; keep one",
      );
      problems.push(...defaultConfigProblems(flags));
    } else if (given('cpu', 'memory', 'storage', 'config-dir', 'nanny-config-map-name').length === 0) {
      problems.push(
        '--cpu, --memory, --storage: there is nothing to manage; give one of them, --config-dir or --policy',
      );
    }
  }

  for (const resource of ['cpu', 'memory'] as const) {
    const [min, max] = [flags[`min-${resource}`], flags[`max-${resource}`]];
    if (min !== undefined && max !== undefined && min > max)
      problems.push(`--min-${resource}: is above --max-${resource}; swap or mend them`);
  }
  if (given('poll-period', 'poll-period-seconds').length === 2) {
    problems.push('--poll-period-seconds: cannot be given beside --poll-period; keep one');
  }
  if (!flags.given.has('as'))
    refuse(['as-group'], 'needs --as, since a group is impersonated only along with a user');
  if (flags.policy === '-' && command === 'run')
    problems.push(
      '--policy: only plan and check read standard input; a running nanny needs a file that it can reload',
    );
  if (flags['leader-election-enable']) {
    if (flags['leader-election-renew-deadline'] >= flags['leader-election-lease-duration']) {
      problems.push(
        '--leader-election-renew-deadline: must be shorter than --leader-election-lease-duration',
      );
    }
    if (flags['leader-election-retry-period'] * 1.2 >= flags['leader-election-renew-deadline']) {
      problems.push(
        '--leader-election-retry-period: 1.2 times it must be shorter than --leader-election-renew-deadline',
      );
    }
  }
  if (command !== 'plan') refuse(namesIn('For plan'), 'is only for `pod_nanny plan`');
  else if (flags.nodes.length === 0) problems.push('--nodes: is empty; write it like 10,100,1000');
  return problems;
}

function defaultConfigProblems(flags: Flags): string[] {
  try {
    const empty = [...readDefaultConfig(flags, () => {}).values()].flat().length === 0;
    return empty && !flags.given.has('config-file')
      ? ['--default-config: there is nothing to manage; name a container and a resource']
      : [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map((problem) => `--default-config: ${problem}`);
  }
}

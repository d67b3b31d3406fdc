import type { Flags } from '../../config/flags/flags.ts';
import { nameOfInput, readInput } from '../../config/input/manifests.ts';
import { ConfigError, problemsOf } from '../../config/problems.ts';
import { say } from '../outcome.ts';
import { parseTime } from './cells.ts';
import { parseCsv } from './csv.ts';
import { type Question, readPrometheus } from './prometheus.ts';
import { findPrometheus } from './prometheus-client.ts';
import type { UsageHistory } from './rows.ts';

/** The histories that `--history` and `--prometheus` name. */
export async function readHistories(
  flags: Flags,
  version: string,
  subject: Omit<Question, 'from' | 'to'>,
): Promise<UsageHistory[]> {
  const { until } = flags;
  const problems = problemsOf('--until', () => until && parseTime(until));
  if (problems.length > 0) throw new ConfigError(problems);
  const to = until ? parseTime(until) : Date.now();
  const histories: UsageHistory[] = [];
  const within = (origin: string) => (error: unknown) => {
    throw error instanceof ConfigError ? error.within(origin) : error;
  };
  for (const path of flags.history) {
    const read = readInput(path, 'give a shorter history, or a coarser one');
    histories.push(
      await read.then((text) => parseCsv(nameOfInput(path), text, flags)).catch(within(nameOfInput(path))),
    );
  }
  for (const place of flags.prometheus) {
    const prometheus = await findPrometheus(place, flags, version);
    const question = { ...subject, from: Math.max(0, to - flags.since), to };
    const read = readPrometheus(prometheus, question, (warning) => say(`warning: ${warning}`));
    histories.push(await read.catch(within(prometheus.name)));
  }
  return histories;
}

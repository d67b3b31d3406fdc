import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { printable } from '../util/text.ts';

export type Log = Pick<Logger, 'debug' | 'info' | 'warn' | 'error' | 'isLevelEnabled'>;

/** Every message is a whole sentence, so the text format can leave the fields out. */
export function createLog({ format, debug }: { format: 'json' | 'text'; debug: boolean }): Log {
  // Synchronous, so that nothing is buffered when a sidecar is killed by its own resize.
  const stdout = destination({ dest: 1, sync: true });
  const options = {
    base: null,
    level: debug ? 'debug' : 'info',
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
  };
  return pino(options, format === 'json' ? stdout : { write: (line: string) => stdout.write(asText(line)) });
}

function asText(line: string): string {
  const { time, level, msg } = JSON.parse(line) as Record<'time' | 'level' | 'msg', string>;
  return `${time.slice(0, 19)}Z ${level.toUpperCase().padEnd(5)} ${printable(msg)}\n`;
}

import type { Writable } from 'node:stream';
import { type Logger, pino } from 'pino';
import { countOf, printable, printableJson } from '../util/text.ts';

export type Log = Pick<Logger, 'debug' | 'info' | 'warn' | 'error' | 'isLevelEnabled'>;

export interface LogOptions {
  format: 'json' | 'text';
  debug: boolean;
  onDropped(): void;
}

/** How much may wait for a reader that has stopped reading. */
const MAX_WAITING_BYTES = 256 * 1024;

/**
 * A line is handed to the system at once, since a sidecar is killed by its own resize. If the system will not
 * take it, the line waits or is dropped. pino's own destination would block the nanny, or spin, on a full pipe.
 */
export function createLog(output: Writable, { format, debug, onDropped }: LogOptions): Log {
  const loggerTo = (write: (line: string) => void) =>
    pino(
      {
        level: debug ? 'debug' : 'info',
        base: null,
        timestamp: pino.stdTimeFunctions.isoTime,
        formatters: { level: (level) => ({ level }) },
        serializers: { msg: printable },
        hooks: { streamWrite: format === 'json' ? printableJson : asText },
      },
      { write },
    );
  let unreported = 0;
  let apology = '';
  // It leaves with the line that follows it, so that the two are written or lost together.
  const apologies = loggerTo((line) => {
    apology = line;
  });
  // Each failed write is told through its own callback.
  output.on('error', () => {});

  return loggerTo((line) => {
    const dropped = unreported;
    const drop = () => {
      unreported += dropped + 1;
      onDropped();
    };
    unreported = 0;
    if (output.writableLength >= MAX_WAITING_BYTES) return drop();
    if (dropped > 0) apologies.warn({ dropped }, `${countOf(dropped, 'log line')} could not be written`);
    output.write(dropped > 0 ? apology + line : line, (error) => error && drop());
  });
}

/** Every message is a whole sentence, so the text format can leave the fields out. */
function asText(line: string): string {
  const { time, level, msg } = JSON.parse(line);
  return `${time.slice(0, 19)}Z ${level.toUpperCase().padEnd(5)} ${msg}\n`;
}

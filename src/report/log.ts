import type { Writable } from 'node:stream';
import { countOf, printable } from '../util/text.ts';

type Level = 'debug' | 'info' | 'warn' | 'error';

export type Log = Record<Level, (message: string, fields?: object) => void> & { debugs: boolean };

export interface LogOptions {
  format: 'json' | 'text';
  debug: boolean;
  onDropped(): void;
}

/** How much may wait for a reader that has stopped reading. */
const MAX_WAITING_BYTES = 256 * 1024;

/**
 * Every message is a whole sentence, so the text format can leave the fields out. A line is handed to the system at
 * once, since a sidecar is killed by its own resize. If the system will not take it, the line waits or is dropped.
 */
export function createLog(output: Writable, { format, debug, onDropped }: LogOptions): Log {
  let unreported = 0;
  // Each failed write is told through its own callback.
  output.on('error', () => {});

  const render = (level: Level, msg: string, fields?: object) => {
    const time = new Date().toISOString();
    if (format === 'json') return `${JSON.stringify({ level, time, ...fields, msg })}\n`;
    return `${time.slice(0, 19)}Z ${level.toUpperCase().padEnd(5)} ${printable(msg)}\n`;
  };
  const at = (level: Level) => (message: string, fields?: object) => {
    const dropped = unreported;
    const drop = () => {
      unreported += dropped + 1;
      onDropped();
    };
    unreported = 0;
    if (output.writableLength >= MAX_WAITING_BYTES) return drop();
    const apology =
      dropped > 0 ? render('warn', `${countOf(dropped, 'log line')} could not be written`, { dropped }) : '';
    output.write(apology + render(level, message, fields), (error) => error && drop());
  };
  return {
    debugs: debug,
    debug: debug ? at('debug') : () => {},
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
  };
}

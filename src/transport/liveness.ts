import type { Socket } from 'node:net';

export interface ProbeTimes {
  /** How long the server may be silent before it is sent a PING. */
  pingAfterMs: number;
  pingTimeoutMs: number;
}

/**
 * Tells a dead peer from a slow one, until the returned function is called. It runs only while an
 * answer is awaited, so that an idle process sleeps.
 */
export function probeLiveness(
  socket: Socket,
  sendPing: (onAnswer: () => void) => void,
  { pingAfterMs, pingTimeoutMs }: ProbeTimes,
  onDead: () => void,
): () => void {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;

  const afterSilence = (delayMs: number, onSilence: () => void) => {
    const heard = socket.bytesRead;
    const judge = () => {
      if (stopped) return;
      if (socket.bytesRead === heard) onSilence();
      else listen();
    };
    clearTimeout(timer);
    // After a pause or CPU throttling, timers run before the socket is read: let it be read first.
    timer = setTimeout(() => setImmediate(judge), delayMs);
  };
  const listen = () => afterSilence(pingAfterMs, ping);
  const ping = () => {
    afterSilence(pingTimeoutMs, onDead);
    sendPing(() => stopped || listen());
  };

  listen();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}

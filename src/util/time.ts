export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** A timestamp of the API in Unix milliseconds, or 0 if there is none. */
export const timeOf = (timestamp: unknown): number => Date.parse(String(timestamp)) || 0;

/** A clock that never jumps. `performance.now()` is the same, but loads ten of Node's modules. */
export const uptimeMs = (): number => process.uptime() * 1000;

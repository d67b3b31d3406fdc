/** A timestamp of the API in Unix milliseconds, or 0 if there is none. */
export const timeOf = (timestamp: unknown): number => Date.parse(String(timestamp)) || 0;

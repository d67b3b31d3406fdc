const WIDTH = 24;

/** Shows a bar on standard error, if that is a terminal. Called with nothing, it takes the bar away. */
export function showProgress(share?: number, label = ''): void {
  const { stderr } = process;
  if (!stderr.isTTY) return;
  const done = Math.round((share ?? 0) * WIDTH);
  const bar = share === undefined ? '' : `[${'#'.repeat(done).padEnd(WIDTH)}] ${label}`;
  stderr.write(`\r\x1b[K${bar.slice(0, (stderr.columns || 80) - 1)}`);
}

/** Controls, separators of lines, and marks that hide text or turn its direction. */
const UNPRINTABLE = /[^ -~\xa0-\uffff]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g;

const hex = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, '0');

/** Text from users and servers can forge no line, move no cursor and reorder no words. */
export const printable = (text: string): string =>
  text.replace(UNPRINTABLE, (one) => (one <= '\xff' ? `\\x${hex(one, 2)}` : `\\u${hex(one, 4)}`));

/** The same for a JSON text, whose values stay as they are. JSON itself escapes only the first 32 controls. */
export const printableJson = (json: string): string =>
  json.replace(UNPRINTABLE, (one) => (one === '\n' ? one : `\\u${hex(one, 4)}`));

export const formatJson = (value: unknown): string => printableJson(JSON.stringify(value, null, 2));

/** `1h30m`, `45s`, `250ms` */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)}ms`;
  const seconds = Math.round(milliseconds / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, amount]) => (amount > 0 ? `${amount}${unit}` : ''))
    .join('');
}

/** `1 node`, `3 nodes` */
export const countOf = (count: number, singular: string): string =>
  `${count} ${singular}${count === 1 ? '' : 's'}`;

/** `2030-01-31T18:00:00Z` */
export const formatTime = (unixMs: number): string => `${new Date(unixMs).toISOString().slice(0, 19)}Z`;

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length)}...` : text;

/** Users' text in a message: quoted, escaped and of bounded length. */
export const quote = (text: string, length = 60): string => printableJson(JSON.stringify(clip(text, length)));

/** Windows tools save UTF-16, and say so with a byte-order mark. */
export function decodeText(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  if (mark !== 'fffe' && mark !== 'feff') return bytes.toString();
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-16be').decode(bytes);
}

/** Rows of cells, as lines whose columns line up. */
export function formatTable(rows: readonly (readonly string[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

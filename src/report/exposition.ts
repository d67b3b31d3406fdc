// Prometheus' text format. A client library keeps an object for every series and builds each scrape as one
// string, which at a thousand targets is more memory than all the rest of the nanny.

import { noteSpentBuffer } from '../util/garbage.ts';

export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  labelNames: readonly string[];
  /** Its series as they are now, a few lines at a time. */
  lines(): Iterable<string>;
}

/** The values of a series' labels, in the order of their names, and its number. */
export type Sample = readonly [labels: readonly string[], value: number];

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';
const CHUNK_LENGTH = 16_384;

export function formatSample(name: string, labelNames: readonly string[], [labels, value]: Sample): string {
  let pairs = '';
  // JSON escapes a backslash, a quote and a newline just as Prometheus does.
  for (let index = 0; index < labelNames.length; index++)
    pairs += `${index > 0 ? ',' : ''}${labelNames[index]}=${JSON.stringify(labels[index] ?? '')}`;
  return `${name}${pairs && `{${pairs}}`} ${value}\n`;
}

/** A scrape in chunks, each made only when the last has been taken, so that many scrapes at once hold little. */
export function* expose(families: readonly Family[]): Generator<string> {
  let chunk = '';
  for (const family of families) {
    chunk += `# HELP ${family.name} ${family.help}\n# TYPE ${family.name} ${family.type}\n`;
    for (const lines of family.lines()) {
      chunk += lines;
      if (chunk.length < CHUNK_LENGTH) continue;
      yield chunk;
      noteSpentBuffer(chunk.length);
      chunk = '';
    }
  }
  yield chunk;
}

type Head = Omit<Family, 'lines'>;

/** A counter or gauge of the whole process, with one label or none. */
export function scalarFamily(
  head: Head,
  startAtZero: readonly string[] = head.labelNames.length > 0 ? [] : [''],
) {
  const values = new Map(startAtZero.map((label) => [label, 0]));
  return {
    ...head,
    set: (value: number, label = '') => void values.set(label, value),
    add: (amount: number, label = '') => void values.set(label, (values.get(label) ?? 0) + amount),
    remove: (label: string) => void values.delete(label),
    lines: () =>
      [...values].map(([label, value]) => formatSample(head.name, head.labelNames, [[label], value])),
  };
}

/** A histogram with one label, all of whose values are known. */
export function histogramFamily(head: Head, labels: readonly string[], buckets: readonly number[]) {
  const bounds = [...buckets, Number.POSITIVE_INFINITY];
  const series = new Map(labels.map((label) => [label, { counts: bounds.map(() => 0), sum: 0 }]));
  const { name, labelNames } = head;
  return {
    ...head,
    observe(value: number, label: string): void {
      const one = series.get(label);
      if (!one) return;
      one.sum += value;
      one.counts = one.counts.map((count, index) => count + Number(value <= (bounds[index] ?? 0)));
    },
    lines: () =>
      [...series].flatMap(([label, { counts, sum }]) => [
        ...counts.map((count, index) =>
          formatSample(
            `${name}_bucket`,
            ['le', ...labelNames],
            [[`${buckets[index] ?? '+Inf'}`, label], count],
          ),
        ),
        formatSample(`${name}_sum`, labelNames, [[label], sum]),
        formatSample(`${name}_count`, labelNames, [[label], counts.at(-1) ?? 0]),
      ]),
  };
}

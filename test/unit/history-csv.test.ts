import { expect, test } from 'vitest';
import { parseCsv } from '../../src/cli/usage/csv.ts';
import { runNanny } from '../support/nanny.ts';
import { scratchFile } from '../support/scratch.ts';

const read = (text, choices = {}) => parseCsv('file', text, choices).rows;
const CLEAN = 'time,nodes,memory\n2030-01-07T00:00:00Z,10,536870912\n2030-01-07T00:01:00Z,1500,1610612736\n';

test.each([
  [
    'semicolons and decimal commas',
    'time;nodes;memory\n2030-01-07 00:00;10;512 MiB\n2030-01-07 00:01;1.500;1,5 GiB',
  ],
  [
    'tabs and any letter case',
    'Memory\tTIME\tNodes\n512mi\t2030-01-07t00:00:00z\t10\n1.5GI\t2030-01-07T01:01:00+01:00\t1500',
  ],
  [
    'Grafana',
    '\ufeffsep=,\r\n"Time","count(kube_node_info)","max(container_memory_working_set_bytes{pod=~""a.*""})"\r\n2030-01-07 00:00:00,10,512 MiB\r\n2030-01-07 00:01:00,1.50 K,1.50 GiB\r\n',
  ],
  [
    'a title, comments and empty rows',
    'Memory over time, by nodes, in January\n\ntime,nodes,memory,\n,,,\n# a, b\n1893974400,10,5.36870912e8,\n\n1893974460000,"1,500","1,610,612,736",\n',
  ],
  [
    'rows in any order, and a header that repeats',
    'time,nodes,memory\n2030-01-07T00:01:00Z,1500,1536Mi\ntime,nodes,memory\n2030-01-07T00:00:00Z,10,512Mi',
  ],
  [
    'series with cells of their own',
    'time,nodes,memory\n2030-01-07T00:00:00Z,10,\n2030-01-07T00:00:00Z,,512Mi\n2030-01-07T00:01:00Z,NaN,1536Mi\n2030-01-07T00:01:00Z,1500,null',
  ],
  [
    'a unit in the heading, and spaces',
    'Timestamp , Node count , Memory (MiB)\r2030/1/7 0:00 , 10 , 512\r2030/1/7 0:01 , 1500 , 1536',
  ],
])('a history with %s reads like a clean one', (_, text) => expect(read(text)).toEqual(read(CLEAN)));

test('a clean one gives its values', () =>
  expect(read(CLEAN)[1]).toEqual({
    at: Date.parse('2030-01-07T00:01:00Z'),
    counts: { nodes: 1500 },
    memory: 1.5 * 2 ** 30,
  }));

test('an empty cell is no sample, and leaves the count as it was', () =>
  expect(read(`${CLEAN}2030-01-07T00:02:00Z,,\n`)[2]).toMatchObject({
    counts: { nodes: 1500 },
    memory: undefined,
  }));

test("Grafana's UTF-16 for Excel is read", async () => {
  const replayed = async (bytes) =>
    (await runNanny(['replay', '--memory=1Gi', '-o=json', `--history=${scratchFile(bytes)}`])).stdout;
  const utf16 = await replayed(Buffer.from(`\ufeff${CLEAN.replaceAll(',', '\t')}`, 'utf16le'));
  expect([utf16, JSON.parse(utf16).minutesDown]).toEqual([await replayed(CLEAN), 1]);
});

test('columns that are ambiguous are named, with the flag that chooses', () => {
  const text = 'time,nodes,memory used,memory limit\n1893974400,10,1Gi,2Gi';
  expect(() => read(text)).toThrow(
    '"memory used" (3), "memory limit" (4) could each be memory; choose one by its heading or number with --memory-column',
  );
  expect(['Memory Used', '4'].map((choice) => read(text, { 'memory-column': choice })[0].memory)).toEqual([
    2 ** 30,
    2 ** 31,
  ]);
});

test.each([
  ['', 'has no header'],
  ['time,memory\n1893974400,1Gi', 'Series joined by time'],
  ['time,size,memory\n1893974400,1,1Gi', 'has no column for nodes among "time" (1), "size" (2)'],
  ['time,nodes,memory\n', 'has no row with both'],
  [`${CLEAN}yesterday,1,1Gi`, 'row 4: "yesterday" is not a time'],
  [`${CLEAN}2030-02-30,1,1Gi`, 'row 4: "2030-02-30" is not a time'],
  [`${CLEAN}1893974400,-1,1Gi`, 'row 4: "-1" is not a count'],
  [`${CLEAN}1893974400,1,lots`, 'row 4: "lots" is not an amount of memory'],
  [`${CLEAN}1893974400,1,500,1Gi`, 'row 4: has more cells than the header'],
  [`${CLEAN}1893974400,1,"1Gi`, 'row 4: has a quote that is not closed'],
  ['time,nodes,memory\n1893974400,1,512', 'as in "memory (MiB)"'],
  [CLEAN + '1,1,1\n'.repeat(1_100_000), 'is past the limit of 1100000 rows'],
])('bad history %# is refused', (text, message) => expect(() => read(text)).toThrow(message));

import { lineReader } from '../../transport/body.ts';
import type { Api } from '../api/api.ts';
import type { ApiCall } from '../api/calls.ts';
import { UnknownCountError } from '../api/errors.ts';

export const READ_METRICS: ApiCall = { verb: 'get', url: '/metrics' };

/** From 1.34, before 1.37 and before 1.22. The server sorts them so, and the first with a count wins. */
const GAUGES = [
  'apiserver_resource_objects{group="",resource=',
  'apiserver_storage_objects{resource=',
  'etcd_object_counts{resource=',
];

/** The API server's own count of stored objects. It is a minute or two old. */
export async function readObjectGauge(api: Api, resource: 'nodes' | 'pods'): Promise<number> {
  const labelEnd = Buffer.from(`"${resource}"} `);
  const reading = await api.read(READ_METRICS, {}, () => {
    let value: number | undefined;
    const satisfied = () => isCount(value);
    // One pass over the bytes; only the few lines about this resource become strings.
    const scan = (block: Buffer) => {
      for (let at = block.indexOf(labelEnd); at >= 0 && !satisfied(); at = block.indexOf(labelEnd, at + 1)) {
        if (!GAUGES.includes(block.toString('latin1', block.lastIndexOf('\n', at) + 1, at))) continue;
        value = Number.parseFloat(block.toString('latin1', at + labelEnd.length, block.indexOf('\n', at)));
      }
    };
    const lines = lineReader(scan, () => value);
    return { write: lines.write, end: () => (satisfied() ? value : lines.end()), satisfied };
  });

  if (isCount(reading)) return reading;
  throw new UnknownCountError(
    `the API server's gauge of ${resource} ${reading === undefined ? 'is absent' : `reads ${reading}`}`,
  );
}

const isCount = (value: number | undefined): value is number =>
  Number.isSafeInteger(value) && Number(value) > 0;

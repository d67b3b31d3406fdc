// Drives the planner through a history, on a virtual clock. A new size is in force at the next row.
import { estimate } from '../../sizing/estimate.ts';
import type { Target } from '../../sizing/policy.ts';
import { asNumber, type Quantity } from '../../sizing/quantity.ts';
import { type Resources, slotKey } from '../../sizing/resources.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { durationsOf, type Row } from '../usage/rows.ts';
import { killed, newPod, running, started } from './addon.ts';
import { type Note, nannyOf } from './nanny.ts';

export interface Amounts {
  request: Quantity | undefined;
  limit: Quantity | undefined;
}

/** What a policy would have done to an addon. */
export interface Replay {
  /** Of memory, with those of CPU beside them. */
  sizes: (Amounts & { from: number; cpu: Amounts })[];
  /** The time of each row in which it was down. */
  downAt: number[];
  minutesDown: number;
  /** The share of memory that was not used. `slack` is that of the limit, or else of the request. */
  slack: number;
  requestSlack: number;
  resizes: number;
  notes: Note[];
}

/** The target has one container. */
export async function replay(target: Target, rows: readonly Row[]): Promise<Replay> {
  const nanny = await nannyOf(target, rows[0]?.at ?? 0);
  const container = target.rules[0]?.container ?? '';
  const born = estimate(target, rows[0]?.counts ?? {}, new Map()).flatMap(({ wanted, ...slot }) =>
    wanted === undefined ? [] : [[slotKey(slot), wanted] as const],
  );
  // The first pod has been running since before the history began.
  let pod = newPod(new Map(born), (rows[0]?.at ?? 0) - 2 * target.rolloutTimeoutMs);
  let size = sizeOf(pod.shape.resources, container, rows[0]?.at ?? 0);
  let isStarting = false;
  const [sizes, downAt] = [[size], [] as number[]];
  const [ofLimit, ofRequest] = [new Slack(), new Slack()];
  const durations = durationsOf(rows);
  let downMs = 0;

  for (const [index, row] of rows.entries()) {
    const lengthMs = durations[index] ?? 0;
    const { request, limit, cpu } = size;
    const memory: number | undefined =
      isStarting && row.start ? Math.max(row.start, row.memory ?? 0) : row.memory;
    const isKilled: boolean = limit !== undefined && Math.max(memory ?? 0, row.peak ?? 0) > asNumber(limit);
    if (isKilled) {
      downMs += lengthMs;
      downAt.push(row.at);
    }
    ofLimit.add(row.memory, limit ?? request, lengthMs);
    ofRequest.add(row.memory, request ?? limit, lengthMs);

    if (isStarting) pod = started(pod, row.at);
    pod = isKilled ? killed(pod, container, row.at) : running(pod);
    // A container that is killed leaves no sample, and one that is throttled shows its limit.
    const throttled = cpu.limit && row.cpu ? Math.min(row.cpu, asNumber(cpu.limit)) : row.cpu;
    const written = nanny.poll(pod, row, isKilled ? {} : { memory, cpu: throttled });
    const next = rows[index + 1];
    isStarting = isKilled || written !== undefined;
    if (written && next) {
      pod = newPod(written, row.at + 1);
      size = sizeOf(written, container, next.at);
      sizes.push(size);
    }
  }
  const minutesDown = downMs / MINUTE_MS;
  return {
    sizes,
    downAt,
    minutesDown,
    slack: ofLimit.share,
    requestSlack: ofRequest.share,
    resizes: sizes.length - 1,
    notes: nanny.notes,
  };
}

class Slack {
  #used = 0;
  #given = 0;

  add(use: number | undefined, room: Quantity | undefined, lengthMs: number): void {
    if (use === undefined || room === undefined) return;
    this.#used += Math.min(use, asNumber(room)) * lengthMs;
    this.#given += asNumber(room) * lengthMs;
  }

  get share(): number {
    return this.#given > 0 ? 1 - this.#used / this.#given : 0;
  }
}

function sizeOf(resources: Resources, container: string, from: number): Replay['sizes'][number] {
  const amounts = (resource: string): Amounts => ({
    request: resources.get(slotKey({ container, field: 'requests', resource })),
    limit: resources.get(slotKey({ container, field: 'limits', resource })),
  });
  return { from, ...amounts('memory'), cpu: amounts('cpu') };
}

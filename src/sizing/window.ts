import type { Estimate } from './estimate.ts';
import { LARGEST, type Quantity } from './quantity.ts';
import { slotKey } from './resources.ts';

export interface Peak {
  lowerTo: Quantity;
  highest: Quantity;
  /** Infinite while this is the newest reading: a size counts as wanted until another is seen. */
  expiresAt: number;
}

/** For each slot, the sizes wanted within the scale-down window that no later one exceeds, largest first. */
export type Window = ReadonlyMap<string, readonly Peak[]>;

export const EMPTY_WINDOW: Window = new Map();

/** Before the first good read, anything may have been wanted. */
const UNKNOWN: Peak = { lowerTo: LARGEST, highest: LARGEST, expiresAt: Number.POSITIVE_INFINITY };

export function slideWindow(
  window: Window,
  estimates: readonly Estimate[],
  now: number,
  lengthMs: number,
): Window {
  if (lengthMs === 0) return EMPTY_WINDOW;
  const slid = new Map<string, Peak[]>();
  for (const { range, ...slot } of estimates) {
    if (!range) continue;
    const earlier = (window.get(slotKey(slot)) ?? [UNKNOWN])
      .map((peak) => ({ ...peak, expiresAt: Math.min(peak.expiresAt, now + lengthMs) }))
      .filter((peak) => peak.expiresAt > now && peak.lowerTo > range.lowerTo);
    slid.set(slotKey(slot), [...earlier, { ...UNKNOWN, lowerTo: range.lowerTo, highest: range.highest }]);
  }
  return slid;
}

/** The largest size in the window, if that is above what is wanted now. */
export function earlierPeak(window: Window, key: string): Peak | undefined {
  const peaks = window.get(key) ?? [];
  return peaks.length > 1 ? peaks[0] : undefined;
}

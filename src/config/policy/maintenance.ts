// When maintenance windows are open. This is loaded only for a policy that has one.
import { Cron } from 'croner';
import type { MaintenanceWindow } from '../../sizing/policy.ts';
import { messageOf } from '../../util/errors.ts';
import { memoize } from '../../util/memoize.ts';
import { quote } from '../../util/text.ts';

const LAST_OF_FIELD = [59, 23, 31, 12, 6];

/** To a CronJob, `0/6` is a step from 0. A day or a weekday that has a `*` with no step leaves the choice to the other. */
function asCronJobReads(schedule: string): string {
  const fields = schedule.trim().split(/\s+/);
  if (fields.length !== LAST_OF_FIELD.length) return schedule.trim() === '@midnight' ? '@daily' : schedule;
  const respell = (field: string, index: number) => {
    const parts = field.split(',');
    if (parts.some((part) => /^[*?](\/0*1)?$/.test(part))) return '*';
    return parts
      .map((part) => part.replace(/^\?/, '*').replace(/^(\w+)\//, `$1-${LAST_OF_FIELD[index]}/`))
      .join();
  };
  return fields.map(respell).join(' ');
}

/** UTC takes none of Intl's tables of zones, which cost memory. */
const cronOf = memoize(
  ({ schedule, timeZone }: MaintenanceWindow) =>
    new Cron(asCronJobReads(schedule), {
      mode: '5-part',
      ...(!timeZone || /^(Etc\/)?UTC$/i.test(timeZone) ? { utcOffset: 0 } : { timezone: timeZone }),
    }),
);

export interface Calendar {
  /** When the next window opens, or `undefined` if one is open. */
  nextWindowAt: number | undefined;
  /** How long it is from the end of the open or the next window to the start of the one after. */
  windowGapMs: number;
}

/** The first span that is still open at this time, or yet to open. A duration is time that passes, whatever the clocks do. */
function spanAt(windows: readonly MaintenanceWindow[], now: number): { start: number; end: number } {
  const spans = windows.map((window) => {
    const start =
      cronOf(window)
        .nextRun(new Date(now - window.durationMs))
        ?.getTime() ?? LAST_TIME;
    return { start, end: start + window.durationMs };
  });
  return spans.reduce((a, b) => (b.start < a.start ? b : a), { start: LAST_TIME, end: LAST_TIME });
}

export const calendarOf = memoize((windows: readonly MaintenanceWindow[]) => {
  // The answer stays the same until a window opens or closes.
  let known = { from: 0, until: 0, calendar: { nextWindowAt: undefined, windowGapMs: 0 } as Calendar };
  return (now: number): Calendar => {
    if (now >= known.from && now < known.until) return known.calendar;
    const { start, end } = spanAt(windows, now);
    const isOpen = start <= now;
    const windowGapMs = Math.max(0, spanAt(windows, end).start - end);
    known = {
      from: now,
      until: isOpen ? end : start,
      calendar: { nextWindowAt: isOpen ? undefined : start, windowGapMs },
    };
    return known.calendar;
  };
});

const LAST_TIME = Date.UTC(9999, 0);

/** What is wrong with a window, after the key that has it. */
export function problemOf(window: MaintenanceWindow): string | undefined {
  const { schedule, timeZone } = window;
  const example = 'write it like "0 2 * * sat", for minute, hour, day, month and weekday';
  // The library would take text with a colon for one single time.
  if (schedule.includes(':')) return `schedule: ${quote(schedule)} is not a cron schedule; ${example}`;
  try {
    if (timeZone && !/^UTC$/i.test(timeZone)) new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    return `timeZone: ${quote(timeZone ?? '')} is not a time zone; write it like Europe/Berlin`;
  }
  try {
    return cronOf(window).nextRun()
      ? undefined
      : `schedule: ${quote(schedule)} never comes, so the window would never open; mend its day or month`;
  } catch (error) {
    return `schedule: ${quote(schedule)} is not a cron schedule (${messageOf(error).replace(/^\w+: /, '')}); ${example}`;
  }
}

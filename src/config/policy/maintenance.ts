// When maintenance windows are open. This is loaded only for a policy that has one.
import { Cron } from 'croner';
import type { MaintenanceWindow } from '../../sizing/policy.ts';
import { messageOf } from '../../util/errors.ts';
import { memoize } from '../../util/memoize.ts';
import { quote } from '../../util/text.ts';

/** UTC takes none of Intl's tables of zones, which cost memory. */
const cronOf = memoize(
  ({ schedule, timeZone }: MaintenanceWindow) =>
    new Cron(schedule, {
      mode: '5-part',
      ...(!timeZone || /^(Etc\/)?UTC$/i.test(timeZone) ? { utcOffset: 0 } : { timezone: timeZone }),
    }),
);

/** Gives, for a time, when the next of these windows opens, or `undefined` if one is open. */
export const calendarOf = memoize((windows: readonly MaintenanceWindow[]) => {
  // The answer stays the same until a window opens or closes.
  let known = { from: 0, until: 0, opensAt: undefined as number | undefined };
  return (now: number): number | undefined => {
    if (now >= known.from && now < known.until) return known.opensAt;
    // A duration is time that passes, whatever the clocks do meanwhile.
    const spans = windows.map((window) => {
      const start =
        cronOf(window)
          .nextRun(new Date(now - window.durationMs))
          ?.getTime() ?? LAST_TIME;
      return { start, end: start + window.durationMs };
    });
    const open = spans.find(({ start }) => start <= now);
    const next = Math.min(...spans.map(({ start }) => start));
    known = { from: now, until: open?.end ?? next, opensAt: open ? undefined : next };
    return known.opensAt;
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

// The API server cuts its timestamps to whole seconds, so what it stamps may have happened up to a second later.

const RESOLUTION_MS = 1000;

/** The earliest timestamp that something which happened at this time can have. */
export const earliestStampAt = (time: number): number => time - RESOLUTION_MS;

/** Whether what has this timestamp may have happened at `time` or later. */
export const mayBeSince = (stamp: number, time: number): boolean => stamp >= earliestStampAt(time);

/** The least time that has passed between what has this timestamp and `time`. */
export const leastMsSince = (stamp: number, time: number): number => time - stamp - RESOLUTION_MS;

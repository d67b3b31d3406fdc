import { readdirSync, readFileSync } from 'node:fs';

/** CPU time of all threads. The scheduler counts nanoseconds, where /proc/PID/stat counts ticks of 10 ms. */
export const cpuMs = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) =>
      sum + Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'), 10) / 1e6,
    0,
  );

const statusMiB = (pid, field) =>
  Number(RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024;

/** Memory that the kernel cannot drop, which is what an OOM kill is about. */
export const anonymousMiB = (pid) => statusMiB(pid, 'RssAnon');
/** Code and data that were read from files, and can be read again. */
export const mappedMiB = (pid) => statusMiB(pid, 'RssFile');

import { printable } from '../util/text.ts';

/** What a command printed last, and its exit status. */
export interface Outcome {
  text?: string | undefined;
  status: number;
}

/** The exit status of `--fail`. */
export const IN_TROUBLE = 3;

/** A remark on standard error, which leaves standard output to the result. */
export const say = (line: string): void => console.error(`pod_nanny: ${printable(line)}`);

import { messageOf } from '../util/errors.ts';
import { printable } from '../util/text.ts';

/** The lines that `check` prints. One `fail` means that the nanny could not work. */
export class Findings {
  readonly lines: string[] = [];
  works = true;

  section(title: string): void {
    this.lines.push(...(this.lines.length > 0 ? [''] : []), title);
  }

  add(verdict: 'ok' | 'note' | 'warn' | 'FAIL', text: string): void {
    if (verdict === 'FAIL') this.works = false;
    this.lines.push(`  ${verdict.padEnd(4)}  ${printable(text)}`);
  }

  /** A line that belongs to the finding before it. */
  detail(text: string): void {
    this.lines.push(`          ${printable(text)}`);
  }

  /** The result of the work, or `undefined` and a line that says why there is none. */
  async attempt<T>(work: Promise<T>, verdict: 'warn' | 'FAIL' = 'FAIL', prefix = ''): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      this.add(verdict, prefix + messageOf(error));
      return undefined;
    }
  }
}

import { readFileSync } from 'node:fs';

/** The text of each block of code in one language on a page of the manual. */
export const blocksOf = (page, language) =>
  [...readFileSync(page, 'utf8').matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter(([, tag]) => tag === language)
    .map(([, , text]) => text);

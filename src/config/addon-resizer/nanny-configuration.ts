import * as v from 'valibot';
import { looksLikeJson, parseJsonFile } from '../input/json.ts';
import type { Warn } from '../problems.ts';
import { NANNY_CONFIGURATION } from '../values/names.ts';
import { lenientMapping, scalar, validate } from '../values/shape.ts';
import { oneOf, quantity } from '../values/values.ts';

export type NannyConfiguration = Partial<ReturnType<typeof readNannyConfiguration>>;

const amount = (...unset: string[]) =>
  v.optional(
    scalar({
      ...quantity,
      parse: (text) => (['', 'MISSING', ...unset].includes(text) ? undefined : quantity.parse(text)),
    }),
  );

/** As in addon-resizer, what opens as JSON must be JSON. The YAML reader is loaded only once there is YAML. */
export const parseNannyConfiguration = async (text: string): Promise<unknown> =>
  looksLikeJson(text)
    ? parseJsonFile(text)
    : (await import('../input/document.ts')).parseDocument(text, { lastKeyWins: true });

export function readNannyConfiguration(document: unknown, warn: Warn) {
  const entries = {
    apiVersion: scalar(oneOf(['nannyconfig/v1alpha1'])),
    kind: scalar(oneOf([NANNY_CONFIGURATION])),
    baseCPU: amount(),
    // addon-resizer cannot tell "0" from its own default, and manifests rely on that; `0m` is zero.
    cpuPerNode: amount('0'),
    baseMemory: amount(),
    memoryPerNode: amount('0'),
  };
  return validate(lenientMapping(entries, warn), document);
}

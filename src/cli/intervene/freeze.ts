// `pause --all` lays a freeze over the pauses that workloads have already, and remembers each so that it can come back.
import type { V1ObjectMeta } from '@kubernetes/client-node';
import * as v from 'valibot';
import { PAUSE_REASON, readPause } from '../../reconcile/pause.ts';

export const FREEZE = 'pod-nanny/frozen';

const STORED = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    /** The pause that the freeze wrote. If the workload has another by now, a person has paused it anew. */
    text: v.string(),
    before: v.object({ text: v.optional(v.string()), reason: v.optional(v.string()) }),
  }),
);

export type StatedPause = v.InferOutput<typeof STORED>['before'];

export const statedPauseOf = (metadata: V1ObjectMeta): StatedPause => ({
  text: readPause(metadata, undefined).text,
  reason: metadata.annotations?.[PAUSE_REASON],
});

/** The pause from before the freeze, if the workload's present pause is a freeze. */
export function pauseUnderFreeze(metadata: V1ObjectMeta): StatedPause | undefined {
  const { success, output } = v.safeParse(STORED, metadata.annotations?.[FREEZE]);
  return success && output.text === statedPauseOf(metadata).text ? output.before : undefined;
}

export const formatFreeze = (metadata: V1ObjectMeta, text: string): string =>
  JSON.stringify({ text, before: pauseUnderFreeze(metadata) ?? statedPauseOf(metadata) });

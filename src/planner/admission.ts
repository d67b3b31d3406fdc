// A mutating webhook can store another value than the one that was asked for, as when it rounds memory up.
// Each such case is kept as a `Change` from the value that was asked for to the value that was stored.
import { type Decision, decide, type History } from '../sizing/decide.ts';
import { slotsOf, type Target } from '../sizing/policy.ts';
import {
  applyChanges,
  type Change,
  differences,
  type Resources,
  reversed,
  slotKey,
} from '../sizing/resources.ts';
import type { Resize } from './actions.ts';
import type { WriteRecord } from './fight.ts';
import { resourcesFingerprint } from './fingerprint.ts';
import type { StoredState } from './state.ts';
import type { Situation } from './step.ts';

/** What admission changed in a write. */
export const admittedIn = (target: Target, { resources }: Resize, stored: Resources): Change[] =>
  differences(slotsOf(target), resources, stored);

/** What admission changed in the template's values, under whichever policy they were written. */
export const admittedInTemplate = ({ writes }: StoredState): Change[] =>
  [...writes.values()].flatMap(({ admitted = [] }) => admitted);

/** The record of a write, corrected by what admission changed in it. */
export const asStored = (
  target: Target,
  sent: WriteRecord,
  admitted: readonly Change[],
  stored: Resources,
): WriteRecord => ({
  ...sent,
  wrote: resourcesFingerprint(target, stored),
  admitted: [...untouchedBy(admitted, sent.admitted), ...admitted],
});

/** The resources as admission is known to store them. */
export function asAdmitted(asked: Resources, admitted: readonly Change[] = []): Resources {
  const known = admitted.filter((change) => asked.get(slotKey(change)) === change.from);
  return known.length === 0 ? asked : applyChanges(asked, known);
}

/** The resources as they were asked for, so that what admission made of them does not look like drift. */
export const asAskedFor = (actual: Resources, admitted: readonly Change[] = []): Resources =>
  asAdmitted(actual, admitted.map(reversed));

/** As `decide`, but resources are also right if they are what admission makes of the right ones. */
export function decideAdmitted(
  { target, counts }: Situation,
  actual: Resources,
  admitted: readonly Change[] | undefined,
  history: History,
): Decision {
  const decision = decide(target, counts, actual, history);
  const asked = asAskedFor(actual, admitted);
  return decision.kind === 'keep' || asked === actual ? decision : decide(target, counts, asked, history);
}

/** The cases that a write leaves standing: those of the values that it does not touch. */
export const untouchedBy = (changes: readonly Change[], admitted: readonly Change[] = []): Change[] =>
  admitted.filter((earlier) => !changes.some((change) => slotKey(change) === slotKey(earlier)));

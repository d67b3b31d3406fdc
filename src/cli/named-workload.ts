import { targetName } from '../config/values/names.ts';
import { placedIn } from '../kube/custom/known-kinds.ts';
import type { Workload } from '../kube/workloads/workload.ts';
import type { Revision } from '../planner/history/revision.ts';
import type { Annotation } from '../planner/model/observation.ts';
import { ANNOTATION, parseAnnotation } from '../reconcile/annotation/annotation.ts';
import { slotsIn } from '../sizing/resources.ts';

/** The workload that a command names, and which of its revisions are meant: all, or those of the part after its name. */
export function namedBy(operand: string, namespace: string) {
  const { part, ...named } = targetName.parse(operand);
  const isChosen = ({ strategy, size }: Revision) =>
    !part ||
    (part === 'scale' ? strategy === 'Scale' : slotsIn(size).some(({ container }) => container === part));
  return { ref: placedIn(named, namespace), isChosen };
}

/** The laptop's clock may be off, and must not make the nanny's records look as if they came from the future. */
export const annotationOf = ({ object }: Workload): Annotation =>
  parseAnnotation(object.metadata?.annotations?.[ANNOTATION], Number.POSITIVE_INFINITY);

import type { V1Node } from '@kubernetes/client-node';
import type { NodeFilter } from '../../sizing/policy.ts';
import { MILLI, parseQuantity } from '../../sizing/quantity.ts';
import { intern } from '../../util/memoize.ts';
import { NODES } from '../api/calls.ts';
import { meets, parseSelector } from '../collections/requirement.ts';
import type { Survey } from '../collections/tally.ts';

/** The filters that one list and one watch of the nodes must serve. */
export interface NodeQuestion {
  filters: NodeFilter[];
  cores: boolean;
}

/** What is kept of a node: for each filter, the millicores that it counts for, or `undefined` if it does not count. */
export type NodeShare = readonly (number | undefined)[];

const MAX_SHARED = 1000;

/** Leaves to the server what all the filters agree on, and asks for no more of a node than the rest takes. */
export function surveyNodes({ filters, cores }: NodeQuestion): Survey<V1Node, NodeShare> {
  const sameSelector = filters.every(({ selector }) => selector === filters[0]?.selector);
  const allSkipCordoned = filters.every(({ skip }) => skip.includes('unschedulable'));
  const selectors = filters.map(({ selector }) => (sameSelector ? [] : parseSelector(selector)));
  const needsMore = ({ skip, skipTaints }: NodeFilter) =>
    skipTaints.length > 0 || skip.some((state) => state === 'not-ready' || !allSkipCordoned);
  // A cluster has thousands of nodes, and few kinds of them.
  const kinds = new Map<string, NodeShare>();

  return {
    collection: {
      type: NODES,
      labelSelector: sameSelector ? filters[0]?.selector : '',
      fieldSelector: allSkipCordoned ? 'spec.unschedulable=false' : '',
      metadataOnly: !cores && !filters.some(needsMore),
    },
    digest: ({ metadata, spec, status }) => {
      const isReady = status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'True';
      const labels = new Map(Object.entries(sameSelector ? {} : (metadata?.labels ?? {})));
      const share = filters.map(({ skip, skipTaints, cores: which }, index) => {
        const skipped =
          (skip.includes('not-ready') && !isReady) ||
          (skip.includes('unschedulable') && spec?.unschedulable) ||
          spec?.taints?.some((taint) => skipTaints.includes(taint.key)) ||
          selectors[index]?.some((requirement) => !meets(requirement, labels.get(requirement.key)));
        return skipped ? undefined : Number((parseQuantity(status?.[which]?.cpu ?? '') ?? 0n) / MILLI);
      });
      return share.some((part) => part !== undefined)
        ? intern(kinds, share.join(), MAX_SHARED, () => share)
        : undefined;
    },
  };
}

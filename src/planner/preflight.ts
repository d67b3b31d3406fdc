// Looks before a resize: what LimitRanges allow, what quotas can hold, and what fits a node.
import { type Allowance, confine, effective, podTotal } from '../sizing/confine.ts';
import { slotsOf, type Target } from '../sizing/policy.ts';
import { formatQuantity, larger, type Quantity } from '../sizing/quantity.ts';
import {
  applyChanges,
  type Change,
  differences,
  formatValue,
  type Resources,
  type Slot,
  slotKey,
} from '../sizing/resources.ts';
import { memoize } from '../util/memoize.ts';
import type { LimitsView, NodeRoom, NodesView, PodShape } from './observation.ts';
import { steadyMs } from './rollout.ts';
import type { Caps, Need, Situation } from './step.ts';

/** The changes as they may be written, and the values that were capped. */
export interface Cleared {
  changes: readonly Change[];
  caps: Caps;
}

/** Whether any pod would be made from a write. A workload that no controller has seen is written as it is. */
export const worthLooking = ({ workload: { rollout }, mode }: Situation): boolean =>
  mode === 'check' || (rollout.controlled && rollout.desired > 0);

/** The limits of the namespace, if they were read lately enough for a plan that writes nothing. */
export function knownLimits({ target, state, now }: Situation): LimitsView | undefined {
  const { limits } = state.transient;
  return limits && now.uptime - limits.readAt <= steadyMs(target) ? limits.view : undefined;
}

/** Brings changes within the LimitRanges and the pod's own `spec.resources`. None are left if that undoes their cause. */
export function capChanges(
  situation: Situation,
  actual: Resources,
  changes: readonly (Change & { due?: boolean })[],
): Cleared {
  const { target, workload } = situation;
  const allowances = allowancesOf(situation);
  if (allowances.length === 0) return { changes, caps: new Map() };

  const slots = slotsOf(target);
  // A pod's view has only the managed containers, and the template has the others.
  const whole = new Map([...workload.resources, ...actual]);
  const { resources, movedBy } = confine(
    applyChanges(whole, changes),
    whole,
    slots,
    workload.layout,
    allowances,
  );
  const caps = new Map(
    [...movedBy].map(([key, cappedBy]) => [key, { wanted: resources.get(key), cappedBy }]),
  );
  const allowed = differences(slots, whole, resources);
  return { changes: keepsCause(allowed, changes) ? allowed : [], caps };
}

/** Values that are within tolerance move only along with one that is not. */
export const keepsCause = (
  remaining: readonly Change[],
  wished: readonly (Change & { due?: boolean })[],
): boolean =>
  remaining.some((change) => wished.some((wish) => wish.due !== false && slotKey(wish) === slotKey(change)));

const allowancesOf = (situation: Situation): Allowance[] => [
  ...(knownLimits(situation)?.allowances ?? []),
  ...situation.workload.podAllowances,
];

/** Growth of one resource that must not be written, and why. */
export interface Blockage {
  resource: string;
  why: string;
}

/** Where a rollout surges first, a size that cannot run costs nothing, and an autoscaler may add a node for it. */
export function findBlockages(situation: Situation, changes: readonly Change[]): Blockage[] | Need {
  const { target, workload, state, now, mode } = situation;
  const { stopsFirst, total } = workload.rollout;
  if (!(mode === 'check' || (stopsFirst && total > 0))) return [];

  const wanted = applyChanges(workload.resources, changes);
  const allowances = allowancesOf(situation);
  const totalOf = (resources: Resources, field: Slot['field'], resource: string) =>
    podTotal(resources, workload.layout, { field, resource }, allowances);
  const blockages = changes.flatMap((change) => overQuota(situation, change, wanted, totalOf));

  const grown = [...new Set(changes.map(({ resource }) => resource))].filter(
    (resource) => totalOf(wanted, 'requests', resource) > totalOf(workload.resources, 'requests', resource),
  );
  if (grown.length === 0) return blockages;
  // Nodes are costly to list and slow to change.
  const { nodes } = state.transient;
  if (!nodes || now.uptime - nodes.readAt > 2 * target.rolloutTimeoutMs) return { needs: 'nodes' };
  return [
    ...blockages,
    ...tooLarge(target, nodes.view, grown, (resource) => totalOf(wanted, 'requests', resource)),
  ];
}

type TotalOf = (resources: Resources, field: Slot['field'], resource: string) => Quantity;

function overQuota(situation: Situation, change: Change, wanted: Resources, totalOf: TotalOf): Blockage[] {
  const { workload, pods } = situation;
  const { field, resource } = change;
  const key = `${field}.${resource}`;
  const growthFrom = (resources: Resources) =>
    totalOf(wanted, field, resource) -
    totalOf(new Map([...workload.resources, ...resources]), field, resource);
  // Pods that were resized in place are charged at their own size, and not at the template's.
  const charged = pods?.complete
    ? pods.pods.filter(({ phase }) => phase === 'running' || phase === 'pending')
    : [];
  const growthOf = memoize((shape: PodShape) => growthFrom(shape.resources));
  const growth =
    charged.reduce((sum, pod) => sum + growthOf(pod.shape), 0n) +
    BigInt(Math.max(0, workload.rollout.desired - charged.length)) * growthFrom(workload.resources);

  return (knownLimits(situation)?.quotas ?? []).flatMap(({ name, free }) => {
    const room = free.get(key);
    if (room === undefined) return [];
    if (effective(wanted, change, allowancesOf(situation)) === undefined)
      return { resource, why: `the ResourceQuota ${name} requires every container to have ${key}` };
    if (growth <= larger(room, 0n)) return [];
    const [needed, left] = [growth, larger(room, 0n)].map((amount) => formatQuantity(amount, resource));
    return {
      resource,
      why: `the pods would need ${needed} more of ${key}, and the ResourceQuota ${name} has ${left} left`,
    };
  });
}

function tooLarge(
  target: Target,
  { nodes }: NodesView,
  grown: string[],
  requestOf: (resource: string) => Quantity,
): Blockage[] {
  const lacking = ({ allocatable }: NodeRoom) =>
    [...allocatable].filter(([resource, room]) => requestOf(resource) > room).map(([resource]) => resource);
  const misfits = nodes.filter((node) => lacking(node).length > 0);
  const onEveryNode = target.workload.kind === 'DaemonSet';
  if (!onEveryNode && misfits.length < nodes.length) return [];

  return grown.flatMap((resource) => {
    const node = misfits.find((candidate) => lacking(candidate).includes(resource));
    if (!node) return [];
    const [request, room] = [requestOf(resource), node.allocatable.get(resource)].map((amount) =>
      formatValue(amount, resource),
    );
    const fit = onEveryNode ? 'does not fit every node that it runs on' : 'fits no node that it may use';
    return {
      resource,
      why: `a pod that requests ${request} of ${resource} ${fit} (${node.name} has ${room})`,
    };
  });
}

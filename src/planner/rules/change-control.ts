// When pods may be restarted: in a maintenance window, and while the budget of rollouts has a place.
import { type Change, grows } from '../../sizing/resources.ts';
import { asInForce, restartsPods, steadyMs } from '../model/health.ts';
import { held } from '../model/status.ts';
import { whyReadOnly } from './pause.ts';
import type { ResizeRule } from './rule.ts';

export const underChangeControl: ResizeRule['apply'] = (changes, { target, observed, transient }) => {
  const { strategy, nextWindowAt, turn, pods, starving, now } = observed;
  // A write that is never made takes no place.
  const isBudgeted =
    target.maxConcurrentRollouts !== undefined && observed.mode === 'live' && !whyReadOnly(target, observed);
  if ((nextWindowAt === undefined && !isBudgeted) || !restartsPods(strategy, observed, changes))
    return undefined;

  const isMoreMemory = (change: Change) => change.resource === 'memory' && grows(asInForce(observed, change));
  const isRelieved = changes.some(
    (move) => move.due && isMoreMemory(move) && starving.includes(move.container),
  );
  // The pods restart for that anyway, and other growth may as well come along. A smaller size is a risk that can wait.
  if (isRelieved) return { changes: changes.filter((move) => grows(asInForce(observed, move))) };
  const { podsRead } = transient;
  if (!pods && changes.some(isMoreMemory) && (!podsRead || now.uptime - podsRead.at >= steadyMs(target)))
    return { needs: 'pods' };

  if (nextWindowAt !== undefined)
    return { verdict: { kind: 'held', reason: 'maintenance-window', changes, until: nextWindowAt } };
  if (turn === undefined) return { needs: 'turn', grows: changes.some((move) => move.due && grows(move)) };
  return turn ? undefined : { verdict: held('rollout-budget', changes) };
};

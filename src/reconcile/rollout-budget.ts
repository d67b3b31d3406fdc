import type { TargetStatus } from '../planner/model/status.ts';
import { type Policy, scalesReplicas, targetId } from '../sizing/policy.ts';

interface Member {
  timeoutMs: number;
  /** Until then it has a place, as a rollout or as one that may be. Times are uptimes. */
  busyUntil: number;
  /** Whether its present poll has been given a place. */
  hasTurn: boolean;
  /** The ticket that was the latest when its last poll began, and when its present one did. */
  polledAfter: number;
  pollingAfter: number;
  waiting?:
    | { ticket: number; since: number; grows: boolean; overtaken: number; hasAsked: boolean }
    | undefined;
}

/**
 * Shares out the places for rollouts. It stores nothing: each poll tells whether its target is rolling out, which it
 * knows from the workload, and a target that has not been read yet may be.
 */
export class RolloutBudget {
  readonly #now: () => number;
  #members = new Map<string, Member>();
  #places = Number.POSITIVE_INFINITY;
  #tickets = 0;

  constructor(now: () => number) {
    this.#now = now;
  }

  adopt({ targets }: Policy): void {
    const budgeted = targets.filter(
      (target) => target.maxConcurrentRollouts !== undefined && !scalesReplicas(target),
    );
    this.#places = budgeted[0]?.maxConcurrentRollouts ?? Number.POSITIVE_INFINITY;
    this.#members = new Map(
      budgeted.map((target) => [
        targetId(target),
        this.#members.get(targetId(target)) ?? this.#unknown(target.rolloutTimeoutMs),
      ]),
    );
  }

  /** The leader may start anything meanwhile. */
  standBy(): void {
    for (const [id, { timeoutMs }] of this.#members) this.#members.set(id, this.#unknown(timeoutMs));
  }

  pollBegan(id: string): void {
    const member = this.#members.get(id);
    if (member) member.pollingAfter = this.#tickets;
  }

  /** A place that is given is held from this moment, so polls that run at once cannot share one. */
  ask(id: string, grows: boolean): boolean {
    const [member, now] = [this.#members.get(id), this.#now()];
    if (!member || member.hasTurn) return true;
    const own = {
      ...(member.waiting ?? { ticket: ++this.#tickets, since: now, overtaken: 0 }),
      grows,
      hasAsked: true,
    };
    member.waiting = own;
    const others = [...this.#members.values()].filter((other) => other !== member);
    // Growth goes first, but no more often than once for each target. After that, the longest wait does.
    const rankOf = (one: typeof own) => (one.overtaken >= others.length ? 0 : one.grows ? 1 : 2);
    const isAhead = ({ waiting: other, polledAfter, timeoutMs }: Member) =>
      other
        ? (rankOf(other) - rankOf(own) || other.ticket - own.ticket) < 0
        : // Whatever made this one shrink may make another grow, which has yet to ask.
          rankOf(own) === 2 && polledAfter < own.ticket && now - own.since < timeoutMs / 5;
    if (others.filter((other) => now < other.busyUntil || isAhead(other)).length >= this.#places)
      return false;
    for (const { waiting } of others) if (waiting && waiting.ticket < own.ticket) waiting.overtaken++;
    Object.assign(member, { waiting: undefined, hasTurn: true, busyUntil: now + member.timeoutMs });
    return true;
  }

  pollEnded(id: string, { isRollingOut, verdict }: TargetStatus): void {
    const member = this.#members.get(id);
    if (!member) return;
    member.polledAfter = member.pollingAfter;
    member.hasTurn = false;
    member.waiting = member.waiting?.hasAsked ? { ...member.waiting, hasAsked: false } : undefined;
    // While the server cannot be reached, what was so is taken to be still so, until its deadline.
    if (
      isRollingOut === undefined &&
      verdict.kind === 'failed' &&
      (verdict.stage === 'count' || verdict.failure.kind === 'outage')
    )
      return;
    member.busyUntil = isRollingOut ? this.#now() + member.timeoutMs : 0;
  }

  #unknown(timeoutMs: number): Member {
    return { timeoutMs, busyUntil: this.#now() + timeoutMs, hasTurn: false, polledAfter: 0, pollingAfter: 0 };
  }
}

// One process of the nanny: the real poll and planner, with the model for a cluster and faults in between.
import { afterStandingBy, INITIAL_STATE } from '../../src/planner/state.ts';
import { poll } from '../../src/reconcile/poll.ts';
import { describeChanges } from '../../src/sizing/resources.ts';
import { TransportError } from '../../src/transport/failure.ts';

const failure = (kind, message) => ({ kind, message });
const NO_ANSWER = { kind: 'unanswered', failure: failure('outage', 'no answer') };
const CONFLICT = { kind: 'outdated', failure: failure('outage', 'conflict') };
const REFUSED = { kind: 'refused', failure: failure('refusal', 'a webhook says no'), forbidden: false };

export class Replica {
  constructor(name, world) {
    this.name = name;
    this.world = world;
    this.restart();
  }

  restart() {
    this.state = INITIAL_STATE;
    this.startedAt = this.world.cluster.now;
    this.killsSeen = [];
    this.lastSeen = undefined;
  }

  standBy() {
    this.state = afterStandingBy(this.state);
  }

  /** `meanwhile` runs between the count and the read of the workload, as another replica's poll may. */
  async poll(meanwhile = undefined) {
    const { world } = this;
    const { cluster, referee, target } = world;
    const seen = { replica: this, counts: undefined, disturbed: false, kills: [] };
    const strikes = (fault) => {
      const struck = world.strikes(fault);
      if (struck) world.trace(`${this.name}: ${fault}`);
      seen.disturbed ||= struck;
      return struck;
    };
    let [version, killed] = [0, false];
    const reading = strikes('failed count')
      ? { failure: failure('outage', 'no count') }
      : { counts: { nodes: cluster.nodes } };
    seen.counts = reading.counts;
    await meanwhile?.();

    const failRead = () => {
      if (killed || strikes('failed read')) throw new TransportError('reset', 'no answer');
    };
    const access = {
      now: () => ({ wall: cluster.now, uptime: cluster.now - this.startedAt }),
      random: world.random,
      pause: async () => {},
      readCounts: async () => reading,
      // A watch that is up to date tells nothing that a read would not, so only one that lags is modelled.
      recall: async () => (this.lastSeen && strikes('slow watch') ? { workload: this.lastSeen } : undefined),
      readWorkload: async () => {
        this.lastSeen = undefined;
        failRead();
        version = cluster.workload.version;
        this.lastSeen = cluster.workloadView(cluster.now);
        return this.lastSeen;
      },
      async lookUp(need) {
        failRead();
        const found = cluster.lookUp(need);
        seen.kills.push(...(found.pods?.pods.flatMap((pod) => pod.oomKills) ?? []));
        return found;
      },
      apply: async (action) => {
        this.lastSeen = undefined;
        killed ||= strikes('killed before a write');
        if (killed || strikes('lost request')) return NO_ANSWER;
        if (strikes('refusal')) return REFUSED;
        const pod = action.pod && cluster.pods.find(({ uid }) => uid === action.pod.uid);
        const current = action.pod
          ? pod?.version === action.pod.version
          : version === cluster.workload.version;
        if (!current || strikes('conflict')) return CONFLICT;

        world.trace(
          `${this.name}: ${action.rollback ? `rollback, because ${action.reason}:` : action.kind} ${pod?.name ?? ''} ${describeChanges(action.changes ?? [])}`,
        );
        referee.beforeWrite(action, seen, pod);
        const answer = cluster.apply(action);
        if (answer.kind === 'done') referee.afterWrite(action);
        if (answer.overLimits && action.rollback) referee.refusedRollbacks++;
        killed ||= strikes('killed after a write');
        return killed || strikes('lost answer') ? NO_ANSWER : answer;
      },
    };

    const { state, status } = await poll(target, this.state, access, 'live');
    this.state = state;
    referee.afterPoll(status, seen);
    if (killed) this.restart();
    world.polls++;
    return status;
  }
}

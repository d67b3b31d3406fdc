import { Census } from '../census/census.ts';
import type { Flags } from '../config/flags/flags.ts';
import type { Warn } from '../config/problems.ts';
import type { Api } from '../kube/api/api.ts';
import type { Context } from '../reconcile/context.ts';
import type { Policy } from '../sizing/policy.ts';

/** What `check` and `status` poll with: no watches, and nothing kept. */
export function contextForOnePoll(api: Api, policy: Policy, flags: Flags, warn: Warn): Context {
  const log = {
    raise(_key: string, _level: string, message: string) {
      warn(message);
      return true;
    },
    resolve() {},
  };
  const census = new Census({
    api,
    watchPolicy: undefined,
    log,
    countFromGauges: flags['use-metrics'],
    pollPeriodMs: Number.POSITIVE_INFINITY,
  });
  census.adopt(policy);
  return { api, census, watchPolicy: undefined, ownPod: flags.pod, dryRun: false };
}

import { Census } from '../census/census.ts';
import type { Api } from '../kube/api.ts';
import { type ApiCall, describeCall } from '../kube/calls.ts';
import { isAllowed, readServerVersion, readUsername } from '../kube/introspection.ts';
import { NO_PINGS } from '../report/connections.ts';
import { messageOf } from '../util/errors.ts';
import { checkTarget } from './check-target.ts';
import type { CommandLine } from './command-line.ts';
import type { Outcome } from './commands.ts';
import { connectWithSource } from './connect.ts';
import { Findings } from './findings.ts';
import { type Permission, permissionsFor } from './permissions.ts';
import { rbacYaml } from './rbac-yaml.ts';

/** Says whether the nanny would work with these flags. Its only writes are dry runs and reviews. */
export async function check(line: CommandLine, version: string): Promise<Outcome> {
  const { flags } = line;
  let [protocol, canPing] = ['', true];
  const { api, namespace, server, source } = await connectWithSource(line, version, {
    connectionOpened: (opened) => {
      protocol = opened;
    },
    connectionDiscarded() {},
    pingsUnavailable() {
      canPing = false;
    },
    requestEnded() {},
  });
  const findings = new Findings();

  findings.section('Server');
  const serverVersion = await findings.attempt(readServerVersion(api), 'FAIL', 'not reachable: ');
  if (!serverVersion) return { text: findings.lines.join('\n'), status: 1 };
  findings.add('ok', `${server} is reachable over ${protocol}, and runs Kubernetes ${serverVersion}`);
  if (protocol !== 'HTTP/2')
    findings.add('warn', 'without PINGs, a dead connection is noticed only after --request-timeout');
  if (!canPing) findings.add('warn', NO_PINGS);
  const username = await readUsername(api).catch(() => undefined);
  if (username) findings.add('ok', `authenticated as ${username}`);

  findings.section('Configuration');
  const { policy, error, warnings } = await source.reload();
  if (policy)
    findings.add(
      'ok',
      `valid, with ${policy.targets.length} target${policy.targets.length === 1 ? '' : 's'}`,
    );
  else findings.add('FAIL', messageOf(error));
  for (const warning of warnings) findings.add('warn', warning);

  findings.section('Rights');
  const missing =
    (await findings.attempt(checkRights(api, permissionsFor(flags, namespace, policy), findings))) ?? [];

  if (policy) {
    const log = {
      raise(_key: string, _level: string, message: string) {
        findings.add('warn', message);
        return true;
      },
      resolve() {},
    };
    const shared = { api, watchPolicy: undefined };
    const census = new Census({
      ...shared,
      log,
      countFromGauges: flags['use-metrics'],
      pollPeriodMs: Number.POSITIVE_INFINITY,
    });
    census.adopt(policy);
    for (const target of policy.targets)
      await checkTarget({ ...shared, census, ownPod: flags.pod, dryRun: false }, target, findings);
  }

  findings.section(findings.works ? 'The nanny would work.' : 'The nanny would not work.');
  if (missing.length === 0) return { text: findings.lines.join('\n'), status: Number(!findings.works) };
  // With the report as comments, the whole output can be piped into `kubectl apply -f -`.
  findings.lines.push(
    `This is the least RBAC that is missing${username ? '' : '; fill in the user, which this server does not tell'}:`,
  );
  const comments = findings.lines.map((finding) => `# ${finding}`.trimEnd());
  return { text: [...comments, rbacYaml(missing, username ?? 'USER')].join('\n'), status: 1 };
}

/** Returns the required rights that are missing. */
async function checkRights(api: Api, permissions: Permission[], findings: Findings): Promise<ApiCall[]> {
  const missing: ApiCall[] = [];
  for (const { calls, purpose, required } of permissions) {
    const allowed = await Promise.all(calls.map((call) => isAllowed(api, call)));
    const granted = calls.find((_, index) => allowed[index]);
    const what = `${describeCall(granted ?? calls[0])} (${required ? 'needed' : 'optional'}, ${purpose})`;
    if (granted) findings.add('ok', `may ${what}`);
    else findings.add(required ? 'FAIL' : 'note', `may not ${what}`);
    if (!granted && required) missing.push(calls[0]);
  }
  return missing;
}

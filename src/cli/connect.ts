import { dialectOf, type Readers } from '../config/dialects.ts';
import type { Flags } from '../config/flags/flags.ts';
import { pollPeriodMsOf, speaksCpa } from '../config/flags/from-flags.ts';
import { readConfigFile } from '../config/input/read-file.ts';
import { ConfigError } from '../config/problems.ts';
import { PolicySource } from '../config/source.ts';
import { Api } from '../kube/api/api.ts';
import { isForbidden } from '../kube/api/errors.ts';
import { createConfigMap, readConfigMap } from '../kube/config-map.ts';
import type { Policy } from '../sizing/policy.ts';
import { Agent, type AgentObserver } from '../transport/agent.ts';
import { discoverEndpoint } from '../transport/discover.ts';
import type { Endpoint } from '../transport/endpoint.ts';
import type { CommandLine } from './arguments/commands.ts';
import { say } from './outcome.ts';

export interface Connected {
  api: Api;
  namespace: string;
  server: string;
}

/** Finds the cluster, without a request to it. */
export async function connect(flags: Flags, version: string, observer?: AgentObserver): Promise<Connected> {
  const endpoint = await discoverEndpoint({
    kubeconfig: flags.kubeconfig,
    context: flags.context,
    impersonate: { user: flags.as, groups: flags['as-group'] },
    serviceAccountDir: flags['service-account-dir'],
    env: process.env,
  });
  return {
    api: new Api(agentFor(endpoint, flags, version, observer)),
    namespace: flags.namespace ?? endpoint.namespace ?? 'default',
    server: endpoint.server.origin,
  };
}

export const agentFor = (
  endpoint: Endpoint,
  flags: Flags,
  version: string,
  observer?: AgentObserver,
): Agent =>
  new Agent(endpoint, {
    userAgent: `pod-nanny/${version}`,
    requestTimeoutMs: flags['request-timeout'],
    connectTimeoutMs: flags['connect-timeout'],
    pingTimeoutMs: flags['ping-timeout'],
    // A tally is then never much older than a poll would be.
    watchPingAfterMs: Math.min(Math.max(pollPeriodMsOf(flags), 1000), 30_000),
    observer,
  });

/** Finds the cluster and the configuration. Only a caller that gives `onNotCreated` creates an absent ConfigMap. */
export async function connectWithSource(
  line: CommandLine,
  version: string,
  observer?: AgentObserver,
  onNotCreated?: (denial: string) => void,
) {
  const { flags } = line;
  const connected = await connect(flags, version, observer).catch(async (error) => {
    // Bad input is reported first, whatever else is wrong.
    await sourceOf(line, flags.namespace ?? 'default', async () => undefined);
    throw error;
  });
  const { api, namespace } = connected;
  const configMap: Readers['configMap'] = async (name, defaults) => {
    const data = await readConfigMap(api, namespace, name);
    if (data || !defaults) return data;
    if (onNotCreated)
      await createConfigMap(api, namespace, name, defaults).catch((error) => {
        if (!isForbidden(error)) throw error;
        onNotCreated(error.message);
      });
    return defaults;
  };
  return { ...connected, source: await sourceOf(line, namespace, configMap) };
}

export async function sourceOf(
  { command, flags }: CommandLine,
  namespace: string,
  configMap: Readers['configMap'],
): Promise<PolicySource> {
  const source = new PolicySource(
    flags.policy && command !== 'run'
      ? await (await import('../config/policy/policy-input.ts')).policyInput(
          flags.policy,
          flags.namespace,
          namespace,
        )
      : await dialectOf(flags, namespace, { file: readConfigFile, configMap }),
    flags,
  );
  // A bad policy file stops the start. The Go tools' files may be mended while the nanny runs.
  const { error } = flags.policy ? await source.reload() : {};
  if (error) throw error;
  return source;
}

/** The policy of a command that reads it from no cluster. */
export async function offlinePolicy(line: CommandLine): Promise<Policy> {
  const { command, flags } = line;
  const source = await sourceOf(line, flags.namespace ?? 'default', async (_, defaults) => {
    if (defaults) return defaults;
    const remedy = speaksCpa(flags)
      ? 'pass the parameters as --default-params'
      : 'save the text as a file named NannyConfiguration and pass --config-dir';
    throw new ConfigError(`${command} does not connect; ${remedy}`);
  });
  const { policy, error, warnings } = await source.reload();
  if (!policy) throw error;
  for (const warning of warnings) say(`warning: ${warning}`);
  return policy;
}

import { dialectOf } from '../config/dialects.ts';
import { PolicySource } from '../config/source.ts';
import { Api } from '../kube/api.ts';
import { readConfigMapKey } from '../kube/config-map.ts';
import { Agent, type AgentObserver } from '../transport/agent.ts';
import { discoverEndpoint } from '../transport/discover.ts';
import type { CommandLine } from './command-line.ts';

/** Finds the cluster and the configuration, without a request to either. */
export async function connect({ command, flags }: CommandLine, version: string, observer: AgentObserver) {
  const sourceIn = async (namespace: string, api?: Api) => {
    const source = new PolicySource(
      flags.policy && command !== 'run'
        ? await (await import('../config/policy-input.ts')).policyInput(
            flags.policy,
            flags.namespace,
            namespace,
          )
        : dialectOf(
            flags,
            namespace,
            async (name, key) => api && readConfigMapKey(api, namespace, name, key),
          ),
    );
    // A bad policy file stops the start. The Go tools' files may be mended while the nanny runs.
    const { error } = flags.policy ? await source.reload() : {};
    if (error) throw error;
    return source;
  };

  const whereabouts = {
    kubeconfig: flags.kubeconfig,
    context: flags.context,
    impersonate: { user: flags.as, groups: flags['as-group'] },
    serviceAccountDir: flags['service-account-dir'],
    env: process.env,
  };
  const endpoint = await discoverEndpoint(whereabouts).catch(async (error) => {
    // Bad input is reported first, whatever else is wrong.
    await sourceIn(flags.namespace ?? 'default');
    throw error;
  });
  const agent = new Agent(endpoint, {
    userAgent: `pod-nanny/${version}`,
    requestTimeoutMs: flags['request-timeout'],
    connectTimeoutMs: flags['connect-timeout'],
    pingTimeoutMs: flags['ping-timeout'],
    observer,
  });
  const api = new Api(agent);
  const namespace = flags.namespace ?? endpoint.namespace ?? 'default';
  return { api, namespace, server: endpoint.server.origin, source: await sourceIn(namespace, api) };
}

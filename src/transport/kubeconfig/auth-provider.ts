import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { quote } from '../../util/text.ts';
import { unlessAborted } from '../../util/wait.ts';
import type { Endpoint, Identity } from '../endpoint.ts';
import { CredentialsError } from '../failure.ts';
import { PLUGIN_TIMEOUT_MS } from './exec-plugin.ts';

/** client-node's own plugins: oidc, gcp and azure. */
export function authProvider(provider: { name: string }, server: string): Endpoint['identify'] {
  let config: KubeConfig | undefined;
  return async (rejected): Promise<Identity> => {
    if (!config || rejected) {
      // client-node weighs more than all the rest, and nothing else has a use for it.
      config = new (await import('@kubernetes/client-node/dist/config.js')).KubeConfig();
      config.loadFromClusterAndUser(
        { name: 'cluster', server, skipTLSVerify: false },
        { name: 'user', authProvider: provider },
      );
    }
    const options: RequestOptions & { headers: { Authorization?: string } } = { headers: {} };
    try {
      await unlessAborted(config.applyToHTTPSOptions(options), AbortSignal.timeout(PLUGIN_TIMEOUT_MS));
    } catch (cause) {
      // Its message can hold the output of a credential helper.
      throw new CredentialsError(`the auth-provider ${quote(provider.name)} gave no token; log in again`, {
        cause,
      });
    }
    const authorization = options.headers.Authorization?.trim();
    return { headers: authorization ? { authorization } : {} };
  };
}

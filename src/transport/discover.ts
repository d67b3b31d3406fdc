import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Endpoint, rotatingFile, tokenFile } from './endpoint.ts';
import { CredentialsError } from './failure.ts';
import { impersonationHeaders } from './impersonation.ts';
import type { Whereabouts } from './whereabouts.ts';

/** Looks at the given kubeconfig, the pod's service account, $KUBECONFIG and ~/.kube/config, and never guesses. */
export async function discoverEndpoint(whereabouts: Whereabouts): Promise<Endpoint> {
  const { kubeconfig, context, serviceAccountDir, env } = whereabouts;
  if (kubeconfig) return fromKubeconfig([kubeconfig], whereabouts);

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenPath = join(serviceAccountDir, 'token');
  // Only a kubeconfig has contexts.
  const isPod = host && port && !context;
  if (isPod && existsSync(tokenPath)) return inCluster(host, port, whereabouts);

  const candidates = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (candidates.length === 0 && env.HOME) candidates.push(join(env.HOME, '.kube', 'config'));
  const present = candidates.filter((path) => existsSync(path));
  if (present.length > 0) return fromKubeconfig(present, whereabouts);

  throw new CredentialsError(
    isPod
      ? `no credentials: this pod has no service account token at ${tokenPath}. Set automountServiceAccountToken: true`
      : `no credentials: ${context ? '--context needs a kubeconfig' : 'this is not a pod'}, and there is no kubeconfig at ${candidates.join(' or ') || '~/.kube/config'}. Pass --kubeconfig`,
  );
}

async function fromKubeconfig(paths: string[], whereabouts: Whereabouts): Promise<Endpoint> {
  // A pod has no use for all this, so it stays on disk.
  const { loadKubeconfig } = await import('./kubeconfig/kubeconfig.ts');
  return loadKubeconfig(paths, whereabouts);
}

function inCluster(
  host: string,
  port: string,
  { serviceAccountDir: directory, impersonate }: Whereabouts,
): Endpoint {
  const server = URL.parse(`https://${host.includes(':') ? `[${host}]` : host}:${port}`);
  if (!server)
    throw new CredentialsError(`KUBERNETES_SERVICE_HOST and _PORT are no address: ${host}, ${port}`);
  const namespacePath = join(directory, 'namespace');
  return {
    server,
    namespace: existsSync(namespacePath)
      ? readFileSync(namespacePath, 'utf8').trim() || undefined
      : undefined,
    headers: impersonationHeaders(impersonate),
    ca: rotatingFile(join(directory, 'ca.crt'), 'cluster CA'),
    identify: tokenFile(join(directory, 'token'), 'service account token'),
  };
}

import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { load, YAMLException } from 'js-yaml';
import { messageOf } from '../util/errors.ts';
import { unlessAborted } from '../util/wait.ts';
import { basicAuthorization, bearer, type Endpoint, type Identity, rotatingFile } from './endpoint.ts';
import { ExecPlugin, PLUGIN_TIMEOUT_MS } from './exec-plugin.ts';
import { CredentialsError } from './failure.ts';

/** The fields of a user that client-node drops. */
interface UserExtras {
  tokenFile?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

interface FullUser extends User, UserExtras {
  /** Relative paths start from the folder of the file that defines the user. */
  directory: string;
}

/** Reads the current context of one or more files. As with kubectl, the first file to define a name wins. */
export function loadKubeconfig(paths: string[]): Endpoint {
  const files = paths.map(loadFile);
  const invalid = (problem: string) => new CredentialsError(`the kubeconfig ${paths.join(', ')} ${problem}`);
  const named = <T extends { name: string }>(what: string, name: string, entries: T[]): T => {
    const entry = entries.find((candidate) => candidate.name === name);
    if (!entry) throw invalid(`has no ${what} named "${name}"`);
    return entry;
  };

  const current = files.find((file) => file.currentContext)?.currentContext;
  if (!current) throw invalid('has no current-context; choose one with `kubectl config use-context`');
  const context = named(
    'context',
    current,
    files.flatMap((file) => file.contexts),
  );
  const cluster = named(
    'cluster',
    context.cluster,
    files.flatMap((file) => file.clusters),
  );
  const user = context.user
    ? named(
        'user',
        context.user,
        files.flatMap((file) => file.users),
      )
    : undefined;

  const server = URL.parse(cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`);
  if (!server || !/^https?:$/.test(server.protocol)) throw invalid('has a server that is not an http(s) URL');
  const proxy = cluster.proxyUrl ? URL.parse(cluster.proxyUrl) : undefined;
  if (proxy === null || (proxy && !/^(https?|socks5h?):$/.test(proxy.protocol))) {
    throw invalid('has a proxy-url that is not an http, https or socks5 URL');
  }

  const ca = pem(cluster.caFile, cluster.caData, 'cluster CA');
  // Like kubectl, send no credentials in the clear.
  const identifyUser = user && server.protocol === 'https:' ? userIdentity(user, cluster) : undefined;
  return {
    server,
    proxy,
    namespace: context.namespace,
    tlsServerName: cluster.tlsServerName,
    skipTlsVerify: cluster.skipTLSVerify,
    identify: async (rejected) => ({ headers: {}, ...(await identifyUser?.(rejected)), ca: ca() }),
  };
}

function loadFile(path: string) {
  try {
    const config = new KubeConfig();
    const text = readFileSync(path, 'utf8');
    const directory = dirname(resolve(path));
    let extras: { name: string; user?: UserExtras }[] = [];
    if (text.trim()) {
      config.loadFromString(text);
      config.makePathsAbsolute(directory);
      extras = (load(text) as { users?: typeof extras }).users ?? [];
    }
    const users = config.users.map(
      (user): FullUser => ({ ...extras.find(({ name }) => name === user.name)?.user, ...user, directory }),
    );
    return {
      currentContext: config.currentContext,
      contexts: config.contexts,
      clusters: config.clusters,
      users,
    };
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a token.
    const problem =
      error instanceof YAMLException
        ? `invalid YAML on line ${(error.mark?.line ?? 0) + 1}`
        : messageOf(error);
    throw new CredentialsError(`cannot load the kubeconfig ${path}: ${problem}`);
  }
}

function pem(
  path: string | undefined,
  base64: string | undefined,
  purpose: string,
): () => string | undefined {
  if (path && !base64) return rotatingFile(path, purpose);
  const text = base64 ? Buffer.from(base64, 'base64').toString() : undefined;
  return () => text;
}

function userIdentity(user: FullUser, cluster: Cluster): Endpoint['identify'] {
  const cert = pem(user.certFile, user.certData, 'client certificate');
  const key = pem(user.keyFile, user.keyData, 'client key');
  const authenticate = authenticator(user, cluster);
  const impersonation = impersonationHeaders(user);
  return async (rejected) => {
    const proof = await authenticate(rejected);
    return {
      cert: proof.cert ?? cert(),
      key: proof.key ?? key(),
      headers: { ...proof.headers, ...impersonation },
    };
  };
}

function authenticator(user: FullUser, cluster: Cluster): Endpoint['identify'] {
  const { token, tokenFile, username, password = '' } = user;
  if (tokenFile) {
    const read = rotatingFile(resolve(user.directory, tokenFile), 'token');
    return async () => ({ headers: bearer(read()) });
  }
  if (token) return async () => ({ headers: bearer(String(token).trim()) });
  if (user.exec) {
    const plugin = new ExecPlugin(user.exec, cluster, user.directory);
    return (rejected) => plugin.identify(rejected);
  }
  if (user.authProvider) return authProvider(user, cluster);
  const headers: Identity['headers'] = username
    ? { authorization: basicAuthorization(username, password) }
    : {};
  return async () => ({ headers });
}

/** client-node's own plugins: oidc, gcp and azure. */
function authProvider({ name, authProvider }: User, cluster: Cluster): Endpoint['identify'] {
  let config: KubeConfig | undefined;
  return async (rejected): Promise<Identity> => {
    if (!config || rejected) {
      config = new KubeConfig();
      config.loadFromClusterAndUser(
        { name: cluster.name, server: cluster.server, skipTLSVerify: false },
        { name, authProvider },
      );
    }
    const options: RequestOptions & { headers: { Authorization?: string } } = { headers: {} };
    try {
      await unlessAborted(config.applyToHTTPSOptions(options), AbortSignal.timeout(PLUGIN_TIMEOUT_MS));
    } catch (cause) {
      // Its message can hold the output of a credential helper.
      throw new CredentialsError(`the auth-provider "${authProvider.name}" gave no token; log in again`, {
        cause,
      });
    }
    const authorization = options.headers.Authorization?.trim();
    return { headers: authorization ? { authorization } : {} };
  };
}

function impersonationHeaders(user: FullUser): Identity['headers'] {
  const pairs = [
    ['impersonate-user', user.impersonateUser],
    ['impersonate-uid', user['as-uid']],
    ...(user['as-groups'] ?? []).map((group) => ['impersonate-group', group]),
    ...Object.entries(user['as-user-extra'] ?? {}).flatMap(([key, values]) =>
      values.map((value) => [`impersonate-extra-${encodeURIComponent(key)}`, value]),
    ),
  ];
  return Object.fromEntries(
    pairs.flatMap(([name = '', value], index) => (value ? [[nthSpelling(name, index), value]] : [])),
  );
}

/**
 * Over HTTP/2 undici joins the values of a repeated header with commas, which the server would take
 * for one group. Names that differ in letter case stay apart, and are lowered on the wire.
 */
function nthSpelling(name: string, n: number): string {
  let bit = 0;
  return name.replace(/[a-z]/g, (letter) => (bit < 31 && (n >> bit++) & 1 ? letter.toUpperCase() : letter));
}

import { unescape as percentDecode } from 'node:querystring';
import { basicAuthorization, type Endpoint, type Identity } from '../endpoint.ts';
import { proxyRoute } from './proxy.ts';
import { proxyFromEnvironment } from './proxy-choice.ts';
import { systemCertificates } from './trust.ts';

/** A server that a URL says all about. A user and a password in it are sent as basic authentication. */
export function endpointAt(url: URL, env: NodeJS.ProcessEnv): Endpoint {
  const server = new URL(url.origin + url.pathname);
  const ca = () => systemCertificates(env);
  const headers: Identity['headers'] = url.username
    ? { authorization: basicAuthorization(percentDecode(url.username), percentDecode(url.password)) }
    : {};
  const proxy = proxyFromEnvironment(server, env);
  return {
    server,
    ca,
    proxy: proxy ? proxyRoute(proxy, server, ca) : undefined,
    identify: async () => ({ headers }),
  };
}

import { BlockList, isIP } from 'node:net';
import { addressOf } from '../endpoint.ts';

/** The proxy that the environment names for this server, by the rules of Go and kubectl. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()];
  const proxy = variable(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const { host, port } = addressOf(server);
  const exceptions = ['127.0.0.0/8', '::1', ...(variable('NO_PROXY') ?? '').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || exceptions.some((entry) => covers(entry.trim(), host, port)))
    return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** An entry is `*`, a CIDR block, or an address or a domain with or without a port. */
function covers(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, entryPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (entryPort && Number(entryPort) !== port) return false;
  const [name = '', prefix] = (bracketed ?? plain ?? entry).split('/');
  if (isIP(name) || isIP(host)) return isIP(name) === isIP(host) && inBlock(host, name, prefix);

  // A leading dot means the subdomains alone.
  const suffix = name.replace(/^\*\./, '.');
  return suffix.startsWith('.')
    ? host.endsWith(suffix)
    : host === suffix || (suffix !== '' && host.endsWith(`.${suffix}`));
}

function inBlock(host: string, network: string, prefix: string | undefined): boolean {
  const [family, bits] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  if (prefix !== undefined && !(/^\d+$/.test(prefix) && Number(prefix) <= bits)) return false;
  const block = new BlockList();
  block.addSubnet(network, Number(prefix ?? bits), family);
  return block.check(host, family);
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

export async function listening(server) {
  onTestFinished(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

export function spliceTo(port, client) {
  const upstream = connect(port, '127.0.0.1').on('error', () => {});
  client
    .on('error', () => upstream.destroy())
    .pipe(upstream)
    .pipe(client);
}

/** An HTTP proxy that leads every CONNECT to one loopback port, whatever it names. `asked` has the names and logins. */
export async function startForwardProxy(targetPort) {
  const asked = [];
  const server = createServer().on('connect', ({ url, headers }, client) => {
    asked.push([url, headers['proxy-authorization']]);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    spliceTo(targetPort, client);
  });
  return { asked, port: await listening(server) };
}

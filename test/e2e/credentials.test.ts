import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { listening, spliceTo, startForwardProxy } from '../support/forward-proxy.ts';
import { OWN_PORTS, runNanny, startNanny } from '../support/nanny.ts';
import { grant, LEAST_RULES, LIST_NODES, PATCH_WORKLOADS, setNodes } from '../support/objects.ts';
import { createPki } from '../support/pki.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchDir, scratchFile } from '../support/scratch.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';

const cluster = useCluster();
const base64 = (text) => Buffer.from(text).toString('base64');

/** Polls once with a kubeconfig, and expects the resize. */
async function expectResize({ namespace, addon }, user, server = {}) {
  const { status, stdout, stderr } = await runNanny([
    ...SIZED_ADDON,
    '--once',
    '--v=4',
    `--kubeconfig=${cluster.kubeconfig(user, server, namespace.name)}`,
  ]);
  expect([status, await addon.cpu()], stdout + stderr).toEqual([0, '130m']);
  expect(stdout + stderr).not.toMatch(/eyJ|BEGIN|secret/);
}

test('in a pod, over IPv6', async () => {
  const { account, addon } = await setScene(cluster);
  const { port } = untilTestEnds(await startTcpProxy(cluster.port, '::1'));
  await runNanny([...SIZED_ADDON, '--once'], { account, host: '::1', port });
  expect(await addon.cpu()).toBe('130m');
});

test('a revoked token that is replaced on disk is taken up', async () => {
  const { start, account, addon, proxy } = await setScene(cluster, { via: 'api' });
  const nanny = start(SIZED_ADDON);
  await addon.untilCpu('130m');
  // The server remembers a good token for ten seconds, so the proxy does the revoking.
  proxy.intercept = ({ headers, refuse }) =>
    headers.authorization === `Bearer ${account.token}` && refuse(401);
  await nanny.untilLog(/rejected the credentials/);
  await setNodes(cluster, 4);
  account.volume.update({ token: `${await account.issueToken()}\n` });
  await addon.untilCpu('140m');
  expect(nanny.stdout).not.toContain('eyJ');
});

test('a rotated CA is taken up, and an untrusted server is sent nothing', async () => {
  const { account, addon } = await setScene(cluster);
  const pki = createPki();
  const proxy = untilTestEnds(await startApiProxy(cluster, { cert: pki.server.cert, key: pki.server.key }));
  const nanny = untilTestEnds(startNanny([...SIZED_ADDON, ...OWN_PORTS], { account, port: proxy.port }));
  await nanny.untilLog(/cannot connect .*certificate/);
  expect(proxy.requests).toEqual([]);
  account.volume.update({ 'ca.crt': pki.ca.cert });
  await addon.untilCpu('130m');
});

test('$KUBECONFIG is merged, the first file winning, and ~/.kube/config comes last', async () => {
  const { account, namespace, addon } = await setScene(cluster);
  const first = scratchFile(JSON.stringify({ users: [{ name: 'test', user: { tokenFile: 'token' } }] }));
  writeFileSync(join(dirname(first), 'token'), `${account.token}\r\n`);
  const second = cluster.kubeconfig({ token: 'wrong' }, {}, namespace.name);
  await runNanny([...SIZED_ADDON, '--once'], { env: { KUBECONFIG: `${first}:/no/such/file:${second}` } });
  expect(await addon.cpu()).toBe('130m');

  const home = scratchDir({
    '.kube/config': readFileSync(cluster.kubeconfig({ token: account.token }, {}, namespace.name)),
  });
  await runNanny([...SIZED_ADDON, '--cpu=1', '--once'], { env: { HOME: home } });
  expect(await addon.cpu()).toBe('1030m');
});

test.each(['files', 'data'])('a client certificate, as %s', async (form) => {
  const scene = await setScene(cluster);
  const { cert, key, certPath, keyPath } = cluster.pki.client(form);
  await grant(cluster, { kind: 'User', name: form }, LEAST_RULES);
  const files = { 'client-certificate': certPath, 'client-key': keyPath };
  await expectResize(
    scene,
    form === 'files' ? files : { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) },
  );
});

test('an exec plugin runs once, and again at once after a 401', async () => {
  const scene = await setScene(cluster);
  const runs = scratchFile('');
  const credential = (token) => JSON.stringify({ kind: 'ExecCredential', status: { token } });
  const command = scratchFile(
    `#!/bin/sh\nif [ -s "$1" ]; then echo "$GOOD"; else echo '${credential('stale')}'; fi\necho "$KUBERNETES_EXEC_INFO" >>"$1"\n`,
  );
  chmodSync(command, 0o755);
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command,
    args: [runs],
    env: [{ name: 'GOOD', value: credential(scene.account.token) }],
    provideClusterInfo: true,
  };
  await expectResize(scene, { exec });
  const info = { kind: 'ExecCredential', spec: { interactive: false, cluster: { server: cluster.url } } };
  expect(
    readFileSync(runs, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([info, info]);
});

test("one of client-node's auth providers", async () => {
  const scene = await setScene(cluster);
  await expectResize(scene, {
    'auth-provider': { name: 'oidc', config: { 'id-token': scene.account.token } },
  });
});

test('impersonation keeps every group', async () => {
  const scene = await setScene(cluster);
  await grant(cluster, { kind: 'Group', name: 'counters' }, [LIST_NODES]);
  await grant(cluster, { kind: 'Group', name: 'writers' }, [PATCH_WORKLOADS]);
  await expectResize(scene, { token: cluster.token, as: 'nobody', 'as-groups': ['counters', 'writers'] });
});

test('tls-server-name, a path prefix and an HTTP/1.1 front end', async () => {
  const scene = await setScene(cluster);
  const pki = createPki('DNS:api.example.test');
  const proxy = untilTestEnds(
    await startApiProxy(cluster, {
      http1: true,
      prefix: '/k8s/one',
      cert: pki.server.cert,
      key: pki.server.key,
    }),
  );
  const server = {
    server: `https://127.0.0.1:${proxy.port}/k8s/one/`,
    'certificate-authority': pki.ca.certPath,
  };
  const unnamed = await runNanny([
    ...SIZED_ADDON,
    '--once',
    `--kubeconfig=${cluster.kubeconfig(undefined, server)}`,
  ]);
  expect(unnamed.stdout).toContain('altnames');
  await expectResize(
    scene,
    { token: scene.account.token },
    { ...server, 'tls-server-name': 'api.example.test' },
  );
  expect(proxy.requests.filter(({ url }) => !url.startsWith('/k8s/one/api'))).toEqual([]);
});

test('proxy-url with HTTP CONNECT', async () => {
  const scene = await setScene(cluster);
  const { asked, port } = await startForwardProxy(cluster.port);
  await expectResize(
    scene,
    { token: scene.account.token },
    { 'proxy-url': `http://me:secret%21@127.0.0.1:${port}` },
  );
  expect(asked).toEqual([[`127.0.0.1:${cluster.port}`, `Basic ${base64('me:secret!')}`]]);
});

test('proxy-url with SOCKS5', async () => {
  const scene = await setScene(cluster);
  const heard = [];
  const proxy = createServer(async (client) => {
    for (const reply of [
      [5, 2],
      [1, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]) {
      heard.push((await once(client, 'data'))[0].toString('latin1'));
      client.write(Buffer.from(reply));
    }
    spliceTo(cluster.port, client);
  });
  await expectResize(
    scene,
    { token: scene.account.token },
    { 'proxy-url': `socks5://me:secret@127.0.0.1:${await listening(proxy)}` },
  );
  const port = String.fromCharCode(cluster.port >> 8, cluster.port & 0xff);
  expect(heard).toEqual([
    '\x05\x02\x00\x02',
    '\x01\x02me\x06secret',
    `\x05\x01\x00\x01\x7f\x00\x00\x01${port}`,
  ]);
});

test.each([
  ['invalid YAML', () => scratchFile('users:\n- user: {token: secret\n')],
  ['a token that no header can hold', () => cluster.kubeconfig({ token: 'secret\nsecret' })],
  [
    'a plugin that fails',
    () => cluster.kubeconfig({ exec: { command: 'sh', args: ['-c', 'echo secret; exit 3'] } }),
  ],
  [
    'a proxy that is no URL',
    () => cluster.kubeconfig(undefined, { 'proxy-url': 'ftp://me:secret@127.0.0.1' }),
  ],
])('%s fails without showing the secret', async (_, kubeconfig) => {
  const { status, stdout, stderr } = await runNanny([
    ...SIZED_ADDON,
    '--once',
    '--v=4',
    `--kubeconfig=${kubeconfig()}`,
  ]);
  expect(status).toBe(1);
  expect(stdout + stderr).toMatch(/kubeconfig|token|plugin/);
  expect(stdout + stderr).not.toMatch(/secret|\n +at /);
});

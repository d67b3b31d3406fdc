// kubectl is run on the same file, with the same flags and environment, for the right answer.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { startForwardProxy } from '../support/forward-proxy.ts';
import { EXECUTABLE, runNanny } from '../support/nanny.ts';
import { grant, LEAST_RULES, LIST_NODES, PATCH_WORKLOADS } from '../support/objects.ts';
import { createPki } from '../support/pki.ts';
import { SIZED_ADDON, setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { scratchDir, scratchFile, startProcess } from '../support/scratch.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';

const cluster = useCluster();
const CASES = resolve('test/fixtures/cases');
const NO_CA = { 'certificate-authority': undefined };

/** Both must get through, or neither. Returns what the nanny printed. */
async function expectBoth(connects, kubeconfig, { flags = [], env = {} } = {}) {
  const { namespace, addon } = await setScene(cluster);
  const args = [`--kubeconfig=${kubeconfig}`, `--namespace=${namespace.name}`, ...flags];
  const kubectl = startProcess('kubectl', ['get', `--raw=${addon.path}`, ...args], {
    env: { PATH: process.env.PATH, HOME: scratchDir(), ...env },
  });
  const nanny = await runNanny(['--once', ...SIZED_ADDON, ...args], { env });
  const results = { kubectl: (await kubectl.exited) === 0, nanny: (await addon.cpu()) === '130m' };
  expect(results, kubectl.stderr + nanny.stdout + nanny.stderr).toEqual({
    kubectl: connects,
    nanny: connects,
  });
  return nanny.stdout + nanny.stderr;
}

function caseFile(name) {
  const plugin = scratchFile(readFileSync(`${CASES}/plugin.sh`, 'utf8').replace('admin', cluster.token));
  const values = {
    SERVER: cluster.url,
    CAFILE: cluster.pki.ca.certPath,
    PLUGIN: plugin,
    admin: cluster.token,
  };
  return scratchFile(
    readFileSync(`${CASES}/${name}`, 'utf8').replace(/SERVER|CAFILE|PLUGIN|admin/g, (word) => values[word]),
  );
}

describe('trust', () => {
  async function behindIntermediate() {
    const cwd = scratchDir();
    execFileSync('sh', [`${CASES}/intermediate-ca.sh`], { cwd, stdio: 'pipe' });
    const read = (name) => readFileSync(join(cwd, name), 'utf8');
    const { port } = untilTestEnds(
      await startApiProxy(cluster, { cert: read('server.crt'), key: read('server.key') }),
    );
    return {
      port,
      read,
      server: { server: `https://127.0.0.1:${port}`, 'certificate-authority': join(cwd, 'mid.crt') },
    };
  }

  test.each([
    ['an intermediate alone', () => ({}), true],
    ['an unrelated CA', () => ({ 'certificate-authority': cluster.pki.ca.certPath }), false],
    ['an intermediate, and a wrong name', () => ({ 'tls-server-name': 'other.example.test' }), false],
  ])('%s', async (_, changes, connects) => {
    const { server } = await behindIntermediate();
    await expectBoth(connects, cluster.kubeconfig(undefined, { ...server, ...changes() }));
  });

  test("an intermediate alone, in a pod's ca.crt", async () => {
    const [{ account, addon }, { port, read }] = [await setScene(cluster), await behindIntermediate()];
    account.volume.update({ 'ca.crt': read('mid.crt') });
    await runNanny(['--once', ...SIZED_ADDON], { account, port });
    expect(await addon.cpu()).toBe('130m');
  });

  test.each([
    ['SSL_CERT_FILE', () => ({ SSL_CERT_FILE: cluster.pki.ca.certPath }), true],
    [
      'SSL_CERT_DIR',
      () => ({ SSL_CERT_DIR: `/no/such/folder:${scratchDir({ 'any-name': cluster.pki.ca.cert })}` }),
      true,
    ],
    ['neither', () => ({}), false],
  ])('no CA, and %s', (_, env, connects) =>
    expectBoth(connects, cluster.kubeconfig(undefined, NO_CA), { env: env() }),
  );

  test.each([
    ['IP:::1', true],
    ['IP:::2', false],
  ])('an IPv6 server whose certificate names %s', async (names, connects) => {
    const pki = createPki(names);
    const front = untilTestEnds(await startApiProxy(cluster, { cert: pki.server.cert, key: pki.server.key }));
    const { port } = untilTestEnds(await startTcpProxy(front.port, '::1'));
    await expectBoth(
      connects,
      cluster.kubeconfig(undefined, {
        server: `https://[::1]:${port}`,
        'certificate-authority': pki.ca.certPath,
      }),
    );
  });
});

describe('contexts and users', () => {
  test('a broken entry matters only if it is chosen', async () => {
    await expectBoth(true, caseFile('unused-context.kubeconfig'));
    const file = scratchFile(
      readFileSync(caseFile('unused-context.kubeconfig'), 'utf8').replace(
        'current-context: lab',
        'current-context: leftover',
      ),
    );
    await expectBoth(true, file, { flags: ['--context=lab'] });
    expect(await expectBoth(false, file, { flags: ['--context=lob'] })).toContain(
      'its contexts are lab, leftover',
    );
  });

  test('--as, with every --as-group', async () => {
    await grant(cluster, { kind: 'Group', name: 'zähler' }, [LIST_NODES]);
    await grant(cluster, { kind: 'Group', name: 'a,b' }, [PATCH_WORKLOADS]);
    await expectBoth(true, cluster.kubeconfig(), {
      flags: ['--as=someone', '--as-group=a,b', '--as-group=zähler'],
    });
    await expectBoth(false, cluster.kubeconfig(), { flags: ['--as=someone'] });
  });

  test('a refused impersonation is called that', async () => {
    const { account } = await setScene(cluster);
    const said = await expectBoth(false, cluster.kubeconfig({ token: account.token }), {
      flags: ['--as=someone'],
    });
    expect(said).toMatch(/may not impersonate the user \\"someone\\"/);
    expect(said).not.toContain('ClusterRole');
  });
});

describe('a kubeconfig as people save it', () => {
  const lab = () => readFileSync(caseFile('unused-context.kubeconfig'), 'utf8');
  const unnamed = (text) => text.replace('current-context: lab\n', '');

  test.each([
    [
      'a repeated key, of which the later wins',
      (text) => `current-context: leftover\n${text}apiVersion: v1\n`,
    ],
    ['a first and a last line of ---', (text) => `---\n${text}---\n`],
    ['a second document', (text) => `${text}---\ncurrent-context: leftover\n`],
    ['a second document that is not YAML', (text) => `${text}---\n{[\n`],
    ['a context with no name', (text) => unnamed(text).replace('{name: lab, context', '{context')],
    ['a user with no name', (text) => text.replace(', user: lab}', '}').replace('{name: lab, user', '{user')],
  ])('with %s is taken', async (_, edit) => void (await expectBoth(true, scratchFile(edit(lab())))));

  test.each([
    ['cluster', (text) => text.replace(/ {2}- \{name: lab, cluster.*\n/, '$&$&'), 'lab'],
    ['user', (text) => `${text}  - {name: lab, user: {token: other}}\n`, 'lab'],
    ['context', (text) => text.replace(/ {2}- \{name: leftover.*\n/, '$&$&'), 'leftover'],
    ['extension', (text) => `${text}extensions: [{name: a, extension: {}}, {name: a, extension: {}}]\n`, 'a'],
  ])('with two %ss of one name is refused', async (kind, edit, name) =>
    expect(await expectBoth(false, scratchFile(edit(lab())))).toContain(`two ${kind}s named "${name}"`),
  );

  test('with only named contexts and no current one is refused', async () =>
    expect(await expectBoth(false, scratchFile(unnamed(lab())))).toContain('has no current-context'));
});

describe('HTTPS_PROXY', () => {
  test.each([
    [
      'is used',
      'api.example.test',
      (proxy) => ({ HTTPS_PROXY: `http://${proxy}`, NO_PROXY: 'ample.test,.api.example.test' }),
      2,
    ],
    ['is used in lower case, with no scheme', 'api.example.test', (proxy) => ({ https_proxy: proxy }), 2],
    ['is never used for loopback', '127.0.0.1', (proxy) => ({ HTTPS_PROXY: proxy }), 0],
  ])('%s', async (_, host, env, tunnels) => {
    const { port, asked } = await startForwardProxy(cluster.port);
    const server = { server: `https://${host}:${cluster.port}`, 'tls-server-name': 'localhost' };
    await expectBoth(true, cluster.kubeconfig(undefined, server), { env: env(`127.0.0.1:${port}`) });
    expect(asked.map(([authority]) => authority)).toEqual(Array(tunnels).fill(`${host}:${cluster.port}`));
  });
});

describe('an exec plugin', () => {
  const exec = (more) => ({ apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', ...more });
  const credential = () =>
    JSON.stringify({
      apiVersion: exec().apiVersion,
      kind: 'ExecCredential',
      status: { token: cluster.token },
    });

  test("gets the cluster's config extension", () => expectBoth(true, caseFile('exec-extension.kubeconfig')));

  test('is heard on standard error', async () =>
    expect(await expectBoth(true, caseFile('exec-prompt.kubeconfig'))).toContain('type the code 1234'));

  test('that must be interactive is not run without a terminal', async () => {
    const user = { exec: exec({ interactiveMode: 'Always', args: ['-c', `echo '${credential()}'`] }) };
    expect(await expectBoth(false, cluster.kubeconfig(user))).toContain('not a terminal');
  });

  test.each([
    ['IfAvailable', true],
    ['Never', false],
  ])('on a terminal, under %s, is interactive: %s', async (interactiveMode, interactive) => {
    const { namespace, addon } = await setScene(cluster);
    const seen = scratchFile('');
    const script = `{ echo "$KUBERNETES_EXEC_INFO"; [ -t 0 ] && echo terminal; } >${seen}; echo '${credential()}'`;
    const kubeconfig = cluster.kubeconfig(
      { exec: exec({ interactiveMode, args: ['-c', script] }) },
      {},
      namespace.name,
    );
    execFileSync('script', [
      '-qec',
      [EXECUTABLE, '--once', `--kubeconfig=${kubeconfig}`, ...SIZED_ADDON].join(' '),
      '/dev/null',
    ]);
    const [info, terminal] = readFileSync(seen, 'utf8').split('\n');
    expect([JSON.parse(info).spec.interactive, terminal === 'terminal', await addon.cpu()]).toEqual([
      interactive,
      interactive,
      '130m',
    ]);
  });

  test('is not run beside a client certificate', async () => {
    const { certPath, keyPath } = cluster.pki.client('certified');
    await grant(cluster, { kind: 'User', name: 'certified' }, LEAST_RULES);
    const failing = exec({ interactiveMode: 'Never', args: ['-c', 'exit 1'] });
    await expectBoth(
      true,
      cluster.kubeconfig({ 'client-certificate': certPath, 'client-key': keyPath, exec: failing }),
    );
  });
});

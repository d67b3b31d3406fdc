// Runs what the manual tells people to run.
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EXECUTABLE, runNanny } from '../support/nanny.ts';
import { both, container, createNamespace, logIn, rule, setNodes, workloadAt } from '../support/objects.ts';
import { SIZED_ADDON, setScene, useCluster } from '../support/scene.ts';
import { scratchDir, scratchFile } from '../support/scratch.ts';
import { helm, runTool } from '../support/tools.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster();
const blocksOf = (page, language) =>
  [...readFileSync(page, 'utf8').matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter(([, tag]) => tag === language)
    .map(([, , text]) => text);

test("the README's and the runbook's commands work, each with just the rights that it says it needs", async () => {
  await setNodes(cluster, 4);
  const accounts = await createNamespace(cluster);
  const pod = { containers: [container('metrics-server', both({ cpu: '200m', memory: '512Mi' }))] };
  const addon = await accounts.createWorkload({ name: 'metrics-server', namespace: 'kube-system', pod });
  const policy = readFileSync('manifests/base/policy.yaml', 'utf8');
  const folder = scratchDir({ 'policy.yaml': policy, 'old-policy.yaml': policy.replace('2Mi', '1Mi') });
  symlinkSync(EXECUTABLE, join(folder, 'pod_nanny'));
  symlinkSync(resolve('manifests'), join(folder, 'manifests'));

  async function run(block) {
    const [, needs] = /^# Needs: (.*)/.exec(block);
    const rules = needs
      .split('; ')
      .map((words) => words.split(' '))
      .map((words) =>
        rule(words.at(-1), words.slice(0, -1).join(' '), words.at(-1) === 'deployments' ? 'apps' : ''),
      );
    const { token } = needs === 'cluster-admin' ? cluster : await accounts.createAccount(rules);
    const env = {
      KUBECONFIG: cluster.kubeconfig({ token }),
      IMAGE: 'example.invalid/pod-nanny',
      PATH: `${folder}:${process.env.PATH}`,
    };
    return runTool('bash', ['-euc', `cd ${folder}\n${block}`], env);
  }
  const state = async () => [
    (await addon.resources()).limits.memory,
    await addon.annotation('pod-nanny/paused'),
  ];

  const [scripts, build, install] = blocksOf('README.md', 'sh');
  // Other tests run the scripts and build the image.
  expect(scripts + build).toMatch(/^((npm|docker|IMAGE=).*\n)+$/);
  expect(await run(install)).toMatch(/metrics-server limits.memory +512Mi +200Mi +due/);

  // The chart's nanny has no node to run on, so its poll is made from here, past its window.
  const account = await logIn(cluster, 'kube-system', 'pod-nanny');
  const hurried = `--policy=${scratchFile(policy.replace('10m', '0'))}`;
  await until(
    'the resize',
    async () => (await runNanny(['--once', hurried], { account, port: cluster.port })).status === 0,
  );

  const steps = [
    [/200Mi +200Mi +settled +\S+, from 512Mi \(4 nodes\)/, '200Mi', undefined],
    [/Resized/, '200Mi', undefined],
    [/undid the change/, '512Mi', 'true'],
    [/paused until \d/, '600Mi', expect.stringMatching(/Z$/)],
    [/annotated/, '600Mi', 'true'],
    [/resumed/, '600Mi', undefined],
    [/100Mi +200Mi[\s\S]*"works": true/, '600Mi', undefined],
    [/authenticated as system:serviceaccount:kube-system:pod-nanny[\s\S]*would work/, '600Mi', undefined],
    [/uninstalled/, '600Mi', undefined],
  ];
  const blocks = blocksOf('docs/runbook.md', 'sh');
  expect(blocks).toHaveLength(steps.length);
  for (const [index, [output, ...expected]] of steps.entries()) {
    expect(await run(blocks[index])).toMatch(output);
    expect(await state(), blocks[index]).toEqual(expected);
  }
  expect(await addon.annotation('pod-nanny/resizes')).toBeUndefined();
});

describe('after a resize, server-side apply', () => {
  const MANIFEST = `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: addon}\nspec: {selector: {matchLabels: {a: b}},
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: example.invalid/addon, resources: RESOURCES}]}}}`;
  const RESOURCES = both({ cpu: '50m', memory: '64Mi' });
  const CONFLICT = /conflicts? with "pod-nanny"/;

  async function scene() {
    const { namespace, once } = await setScene(cluster, { workload: null });
    return {
      namespace,
      once,
      addon: workloadAt(cluster, `/apis/apps/v1/namespaces/${namespace.name}/deployments/addon`),
    };
  }

  test('by kubectl conflicts, and the remedies work', async () => {
    const { namespace, once, addon } = await scene();
    const apply = (resources, ...flags) => {
      const file = scratchFile(MANIFEST.replace('RESOURCES', JSON.stringify(resources)));
      return runTool('kubectl', [
        'apply',
        '--server-side',
        `--kubeconfig=${cluster.kubeconfig()}`,
        '-n',
        namespace.name,
        '-f',
        file,
        ...flags,
      ]);
    };
    await apply(RESOURCES);
    await once(SIZED_ADDON);
    await expect(apply(RESOURCES)).rejects.toThrow(CONFLICT);
    await apply(both({ memory: '64Mi' }));
    expect(await addon.resources()).toEqual(both({ cpu: '130m', memory: '64Mi' }));

    const requestAlone = { requests: { cpu: '500m' } };
    await expect(apply(requestAlone, '--force-conflicts')).rejects.toThrow(
      'must be less than or equal to cpu limit',
    );
    await once(SIZED_ADDON, '--cpu-limit=none');
    await apply(requestAlone, '--force-conflicts');
    expect(await addon.resources()).toEqual(requestAlone);
  });

  test('by Helm conflicts, and the remedies work', async () => {
    const { namespace, once, addon } = await scene();
    const chart = scratchDir({
      'Chart.yaml': '{apiVersion: v2, name: addon, version: 1.0.0}',
      'values.yaml': JSON.stringify({ resources: RESOURCES }),
      'templates/addon.yaml': MANIFEST.replace('RESOURCES', '{{ toJson .Values.resources }} '),
    });
    const run = (...args) => helm(cluster, namespace, ...args);
    await run('install', 'addon', chart);
    await once(SIZED_ADDON);
    await expect(run('upgrade', 'addon', chart)).rejects.toThrow(CONFLICT);
    await run('upgrade', 'addon', chart, '--set=resources.requests.cpu=null,resources.limits.cpu=null');
    expect(await addon.resources()).toEqual(both({ cpu: '130m', memory: '64Mi' }));
    await run('upgrade', 'addon', chart, '--set=resources=null');
    expect(await addon.resources()).toEqual(both({ cpu: '130m' }));

    await expect(run('rollback', 'addon', '1')).rejects.toThrow(CONFLICT);
    await run('rollback', 'addon', '1', '--force-conflicts');
    await once(SIZED_ADDON);
    await run('upgrade', 'addon', chart, '--force-conflicts');
    expect(await addon.resources()).toEqual(RESOURCES);
  });
});

test('the worked example gives the sizes that it says, and its queries are valid', async () => {
  const page = 'docs/choosing-sizes.md';
  const { stdout, stderr } = await runNanny([
    'plan',
    `--policy=${scratchFile(blocksOf(page, 'yaml')[0])}`,
    '--nodes=20,220',
  ]);
  expect([stdout, stderr]).toEqual([expect.stringMatching(/138Mi[\s\S]*638Mi/), '']);
  const rules = blocksOf(page, 'promql')[0]
    .trim()
    .split('\n')
    .map((expr, index) => ({ record: `query${index}`, expr }));
  expect(
    await runTool('promtool', [
      'check',
      'rules',
      scratchFile(JSON.stringify({ groups: [{ name: 'a', rules }] })),
    ]),
  ).toContain('3 rules found');
});

test('every link in the manual leads somewhere', () => {
  const pages = [
    'README.md',
    'CONTRIBUTING.md',
    ...readdirSync('docs')
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const anchorsOf = (page) =>
    [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const file = path ? join(dirname(page), path) : page;
        return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

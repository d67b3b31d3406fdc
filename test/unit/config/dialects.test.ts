import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { projectSizes } from '../../../src/sizing/projection.ts';
import { parseQuantity } from '../../../src/sizing/quantity.ts';
import { nannyConfiguration, policyFile, sourceFor } from '../../support/fixtures.ts';
import { mountedVolume, scratchDir, scratchFile } from '../../support/scratch.ts';
import { range } from '../../support/wait.ts';

const requestsOf = (policy, counts = { nodes: 10 }) =>
  projectSizes(policy.targets[0], counts).map((size) => size.requests);
const quantities = (...texts) => texts.map(parseQuantity);

const SAVINGS = {
  'CRLF and a byte-order mark': (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`,
  'UTF-16': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'comments and markers': (text) => `# before\n---\n${text.replaceAll('\n', '  # after\n')}\n---\n`,
};

describe('NannyConfiguration', () => {
  const FLAGS = ['--deployment=addon', '--cpu=100m', '--extra-cpu=1m'];
  const load = (text) =>
    sourceFor(
      FLAGS,
      `--config-dir=${scratchDir(text === undefined ? {} : { NannyConfiguration: text })}`,
    ).reload();

  test.each([
    [undefined, '110m'],
    ['', '110m'],
    ['# nothing yet\n', '110m'],
    [nannyConfiguration('baseCPU: 1'), '1010m'],
    [nannyConfiguration('baseCPU: "1"\ncpuPerNode: 0.1'), '2'],
    [nannyConfiguration('cpuPerNode: "0"'), '110m'],
    [nannyConfiguration('cpuPerNode: 0m'), '100m'],
    [nannyConfiguration('baseCPU:'), '110m'],
    [
      '// note\n{\n\t"apiVersion": "nannyconfig/v1alpha1", /* x */ "kind": "NannyConfiguration",\n\t"baseCPU": 2,\n}',
      '2010m',
    ],
    ...Object.values(SAVINGS).map((save) => [save(nannyConfiguration('baseCPU: 1')), '1010m']),
  ])('case %# gives the right CPU', async (text, cpu) => {
    const { policy, error, warnings } = await load(text);
    expect({ error, warnings }).toEqual({ error: undefined, warnings: [] });
    expect(requestsOf(policy)).toEqual(quantities(cpu));
  });

  test('the later of two equal keys wins, as in addon-resizer', async () =>
    expect(await load(nannyConfiguration('baseCPU: 1\nbaseCPU: 2'))).toEqual(
      await load(nannyConfiguration('baseCPU: 2')),
    ));

  test('an unknown key gets a warning', async () => {
    expect((await load(nannyConfiguration('baseCpu: 1'))).warnings).toEqual([
      expect.stringContaining('did you mean "baseCPU"?'),
    ]);
  });

  test.each([
    [nannyConfiguration('baseCPU: lots'), /baseCPU: "lots" is not a quantity/],
    ['{"apiVersion": "nannyconfig/v1alpha1", "kind": "NannyConfiguration", "baseCPU": 1,000}', /is not JSON/],
    [nannyConfiguration('baseCPU: {{ .Values.cpu }}'), /template/],
    ['baseCPU: 1', /apiVersion: is required/],
    ['<html>', /must be a mapping/],
    [`${nannyConfiguration()}#${'x'.repeat(2 ** 20)}`, /1 MiB/],
  ])('invalid case %# gives no policy', async (text, problem) => {
    expect(await load(text)).toMatchObject({
      policy: undefined,
      error: { message: expect.stringMatching(problem) },
    });
  });

  test('a named pipe is refused, and not waited on', async () => {
    const directory = scratchDir();
    execFileSync('mkfifo', [join(directory, 'NannyConfiguration')]);
    expect((await sourceFor(FLAGS, `--config-dir=${directory}`).reload()).error.message).toContain(
      'not a regular file',
    );
  });

  test('the last good one outlasts an invalid, empty or missing file', async () => {
    const volume = mountedVolume({ NannyConfiguration: nannyConfiguration('baseCPU: 1') });
    const source = sourceFor(FLAGS, `--config-dir=${volume.path}`);
    const { policy } = await source.reload();
    for (const text of ['{', '', undefined]) {
      volume.update({ NannyConfiguration: text });
      const reload = await source.reload();
      expect(reload.policy).toBe(policy);
      expect(reload.error.message).toContain(volume.path);
    }
    volume.update({ NannyConfiguration: nannyConfiguration('baseCPU: 2') });
    expect(requestsOf((await source.reload()).policy)).toEqual(quantities('2010m'));
  });

  test('flags that cannot take effect get a warning', async () => {
    expect((await sourceFor(FLAGS, '--use-metrics', '--node-selector=a').reload()).warnings).toEqual([
      expect.stringMatching(/^--use-metrics: no effect/),
    ]);
    expect(
      (await sourceFor('--target=ds/x', '--default-config={"a":{"limits":{"cpu":{"step":1}}}}').reload())
        .warnings,
    ).toEqual([expect.stringContaining('without nodesPerStep')]);
    const { warnings } = await sourceFor(FLAGS, '--extra-memory=1Mi', '--acceptance-offset=5').reload();
    expect(warnings).toEqual([
      expect.stringMatching(/^--extra-memory: .*no base/),
      expect.stringContaining('lowered to the acceptance offset, 5'),
    ]);
  });
});

test("cpvpa's file replaces the default container by container, with keys in any case", async () => {
  const byDefault = {
    a: { requests: { cpu: { base: '1' }, memory: { base: '1Gi' } } },
    b: { requests: { cpu: { base: '2' } } },
  };
  const file = scratchFile(
    '{"a": {"Requests": {"cpu": {"BASE": 0.5, "Step": "1", "NodesPerStep": "4", "max": null, "bse": 1}}}}',
  );
  const { policy, warnings } = await sourceFor(
    '--target=ds/x',
    `--default-config=${JSON.stringify(byDefault)}`,
    `--config-file=${file}`,
  ).reload();
  expect(requestsOf(policy)).toEqual(quantities('3.5', '2'));
  expect(warnings).toEqual(['the unknown key "bse" is ignored; did you mean "base"?']);
});

describe('a policy file', () => {
  const load = (text) => sourceFor(`--policy=${scratchFile(text)}`).reload();
  const target = (rest = {}) => ({
    workload: 'deployment/a',
    containers: { main: { cpu: { base: 1 } } },
    ...rest,
  });
  const withCpu = (cpu) => policyFile([target({ containers: { main: { cpu } } })]);
  const YAML = `apiVersion: pod-nanny/v1
kind: NannyPolicy
targets:
  - &shared
    workload: statefulset/a
    threshold: "5"
    scaleDownWindow: 10m
    containers:
      main:
        memory: {base: 1Mi, perNode: 1Ki, perCore: 2Ki, perPod: 3Ki, perContainer: 4Ki, limit: 1.5}
  - <<: *shared
    namespace: other
`;

  test('adds each amount times its count', async () => {
    const { policy } = await load(YAML);
    expect(requestsOf(policy, { nodes: 1, cores: 10, pods: 100, containers: 1000 })).toEqual(
      quantities('5345Ki'),
    );
    expect(policy.targets).toMatchObject([
      {
        workload: { kind: 'StatefulSet', namespace: 'ns' },
        estimator: { threshold: 5 },
        scaleDownWindowMs: 600_000,
        oomGuardMs: 3_600_000,
      },
      { workload: { namespace: 'other' } },
    ]);
  });

  test.each(Object.keys(SAVINGS))('reads the same with %s', async (way) => {
    expect(await load(SAVINGS[way](YAML))).toEqual(await load(YAML));
  });

  const bomb = range(1, 10).map((level) => `l${level}: &l${level} [${Array(9).fill(`*l${level - 1}`)}]`);
  test.each([
    [
      withCpu({ perNod: 1 }),
      'targets[0].containers.main.cpu.perNod: is not a known key; did you mean "perNode"?',
    ],
    [withCpu({ base: '1x' }), 'targets[0].containers.main.cpu.base: "1x" is not a quantity'],
    [withCpu({ base: null }), 'cpu.base: has no value'],
    [withCpu({ base: 1, min: 2, max: 1 }), 'cpu.min: is above max'],
    [withCpu({ limit: 'none' }), 'cpu: has no size'],
    [withCpu([]), 'cpu: '],
    [
      policyFile([target(), target({ workload: 'Deploy/a', namespace: 'ns' })]),
      'targets[1].workload: ns/deployment/a is also targets[0]',
    ],
    [policyFile([target({ workload: 'statefullset/a' })]), 'did you mean "statefulset"?'],
    [policyFile([target({ workload: undefined })]), 'targets[0].workload: is required'],
    [
      policyFile([target({ containers: { Main: { cpu: { base: 1 } } } })]),
      'containers.Main: "Main" is not a name',
    ],
    [policyFile([target({ containers: {} })]), 'containers: is empty'],
    [
      policyFile([target()], { nodes: { skip: ['notready'] } }),
      'nodes.skip[0]: "notready" is not known; did you mean "not-ready"?',
    ],
    [policyFile([target()], { apiVersion: 'pod-nanny/v2' }), 'apiVersion: '],
    [policyFile([target({ paused: 'maybe' })]), 'paused: "maybe" is not a boolean'],
    ['', 'is missing or empty'],
    [`${YAML}---\n${YAML}`, 'more than one YAML document'],
    ['['.repeat(100_000), 'maxDepth (20)'],
    [`l0: &l0 x\n${bomb.join('\n')}`, 'more than 100000 values'],
    [`a: &a x\nb: [${Array(1001).fill('*a')}]`, 'maxAliases (1000)'],
    ['a: &a [*a]', 'nested more than 20 deep'],
  ])('case %# is refused', async (text, problem) => {
    expect(await load(text)).toMatchObject({
      policy: undefined,
      error: { message: expect.stringContaining(problem) },
    });
  });

  test('every worked example loads without a warning, and gives the size that it promises', async () => {
    const counts = { nodes: 100, cores: 400, pods: 3000 };
    const sizes = {};
    for (const name of readdirSync('docs/examples')) {
      const { policy, error, warnings } = await sourceFor(`--policy=docs/examples/${name}`).reload();
      expect({ error, warnings }).toEqual({ error: undefined, warnings: [] });
      sizes[name] = requestsOf(policy, counts);
    }
    expect(sizes).toEqual({
      'cni.yaml': quantities('150m', '200Mi'),
      'kube-state-metrics.yaml': quantities('80m', '367200Ki'),
      'metrics-server.yaml': quantities('100m', '200Mi'),
    });
  });
});

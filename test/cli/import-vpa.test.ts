import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { asYaml } from '../support/manifests.ts';
import { runNanny } from '../support/nanny.ts';
import { scratchFile } from '../support/scratch.ts';

const vpa = (spec, name = 'api') => ({
  apiVersion: 'autoscaling.k8s.io/v1',
  kind: 'VerticalPodAutoscaler',
  metadata: { name, namespace: 'shop' },
  spec: { targetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'api' }, ...spec },
});
const importing = (...objects) => runNanny(['import', scratchFile(asYaml(objects))]);

test('its bounds, its resources and its mode carry over, with a warning to turn it off', async () => {
  const containerPolicies = [
    { containerName: '*', minAllowed: { memory: '64Mi' }, maxAllowed: { memory: '2Gi', cpu: 2 } },
    { containerName: 'cache', controlledResources: ['memory'], controlledValues: 'RequestsOnly' },
    { containerName: 'proxy', mode: 'Off' },
  ];
  const { status, stdout, stderr } = await importing(
    vpa({ updatePolicy: { updateMode: 'InPlaceOrRecreate' }, resourcePolicy: { containerPolicies } }),
  );
  expect([status, load(stdout).targets]).toEqual([
    0,
    [
      {
        workload: 'deployment/api',
        namespace: 'shop',
        resizeMode: 'in-place-or-recreate',
        containers: {
          '*': { cpu: { learn: 'both', max: '2' }, memory: { learn: 'both', min: '64Mi', max: '2Gi' } },
          cache: { memory: { learn: 'both', max: '8Gi', limit: 'keep' } },
          proxy: {},
        },
      },
    ],
  ]);
  expect(stderr).toMatch(/set its updateMode to "Off"[\s\S]*no maxAllowed for memory/);
  expect((await runNanny(['plan', `--policy=${scratchFile(stdout)}`])).status).toBe(0);
});

test.each(['Off', false])('the mode %j observes', async (updateMode) => {
  expect(load((await importing(vpa({ updatePolicy: { updateMode } }))).stdout).targets[0].observe).toBe(true);
});

test('a custom resource is named by its plural', async () => {
  const targetRef = { apiVersion: 'monitoring.coreos.com/v1', kind: 'Prometheus', name: 'main' };
  expect((await importing(vpa({ targetRef }))).stdout).toContain('prometheuses.monitoring.coreos.com/main');
});

test.each([
  [{ targetRef: {} }, 'has no targetRef'],
  [{ updatePolicy: { updateMode: 'Sometimes' } }, 'is not known'],
  [{ resourcePolicy: { containerPolicies: [{ containerName: '*', mode: 'Off' }] } }, 'nothing to manage'],
  [
    { resourcePolicy: { containerPolicies: [{ containerName: '*', maxAllowed: { cpu: 'lots' } }] } },
    '"lots"',
  ],
  [{}, 'already manages shop/deployment/api'],
])('%j is named and fails the command, and the others are printed', async (spec, message) => {
  const { status, stdout, stderr } = await importing(vpa({}), vpa(spec, 'second'));
  expect([status, load(stdout).targets.length, stderr]).toEqual([1, 1, expect.stringContaining(message)]);
});

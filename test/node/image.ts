// The nanny runs from its image here, as a pod on the node.
import { test } from 'vitest';
import { readFixture } from '../support/fixtures.ts';
import { helm, valuesFile } from '../support/tools.ts';
import { addonContainer, eventually, PATIENT, setNodeScene } from './scene.ts';

/** Chart values. With its usual share of that CPU, the nanny would take minutes to start. */
const EMULATED = { extraArgs: PATIENT, resources: { requests: { cpu: '500m' } } };

export function imageCases(cluster) {
  test('the chart installs, and resizes a container in place with no restart', async (context) => {
    const { namespace, untilRunningAt, statusOf, cgroupMiB } = await setNodeScene(cluster, context);
    const before = await untilRunningAt('64Mi');
    const memory = { base: '90Mi', perNode: '6Mi' };
    const values = {
      image: { repository: 'localhost/pod-nanny', tag: 'latest', pullPolicy: 'Never' },
      ...EMULATED,
      targets: [{ workload: 'deployment/addon', resizeMode: 'in-place', containers: { main: { memory } } }],
    };
    await helm(
      cluster,
      namespace,
      'install',
      'nanny',
      'manifests/chart',
      '--wait',
      '--timeout=15m',
      valuesFile(values),
    );
    context.onTestFinished(() => helm(cluster, namespace, 'uninstall', 'nanny'));

    const after = await untilRunningAt('96Mi');
    context
      .expect([statusOf(after).containerID, await cgroupMiB(after)])
      .toEqual([statusOf(before).containerID, 96]);
  });

  test('helm upgrade takes over from the released chart, with its values', async (context) => {
    const { namespace, untilRunningAt } = await setNodeScene(cluster, context);
    const values = (base) => ({
      image: { repository: 'localhost/pod-nanny', tag: 'local' },
      ...EMULATED,
      targets: [{ workload: 'deployment/addon', containers: { main: { memory: { base, perNode: '6Mi' } } } }],
    });
    const release = (verb, chart, base) =>
      helm(cluster, namespace, verb, 'older', chart, '--wait', '--timeout=15m', valuesFile(values(base)));
    await release('install', 'test/fixtures/released/chart', '74Mi');
    context.onTestFinished(() => helm(cluster, namespace, 'uninstall', 'older'));
    await untilRunningAt('80Mi');
    context.expect(await release('upgrade', 'manifests/chart', '90Mi')).toContain('STATUS: deployed');
    await untilRunningAt('96Mi');
  });

  test("a sidecar with only addon-resizer's rights undoes a size that OOM-kills its addon", async (context) => {
    const { rules } = readFixture('real-deployments.jsonl').find(
      ({ origin }) => origin === 'addon-resizer example',
    );
    const fromPod = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
    const nanny = {
      name: 'pod-nanny',
      image: 'localhost/pod-nanny:latest',
      imagePullPolicy: 'Never',
      command: [
        '/pod_nanny',
        '--deployment=addon',
        '--container=main',
        '--memory=15Mi',
        '--extra-memory=1Mi',
        ...PATIENT,
      ],
      env: [fromPod('MY_POD_NAME', 'metadata.name'), fromPod('MY_POD_NAMESPACE', 'metadata.namespace')],
    };
    const { addon, untilRunningAt } = await setNodeScene(cluster, context, {
      rules,
      pod: ({ name }) => ({
        serviceAccountName: name,
        automountServiceAccountToken: true,
        containers: [addonContainer('64Mi'), nanny],
      }),
    });
    const bounds = await eventually(
      'a rollback',
      async () => JSON.parse((await addon.annotation('pod-nanny/resizes')) ?? '{}').bounds,
    );
    await untilRunningAt('64Mi');
    context
      .expect(bounds[0])
      .toMatchObject({ kind: 'floor', value: '64Mi', why: context.expect.stringContaining('OOM-killed') });
    context.expect((await addon.resources()).limits.memory).toBe('64Mi');
  });
}

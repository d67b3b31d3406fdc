import { createHash } from 'node:crypto';
import { container } from '../test/support/objects.ts';
import { range } from '../test/support/wait.ts';

const hex = (text) => createHash('sha256').update(text).digest('hex');
const TIME = '2025-01-01T00:00:00Z';

/** About 8 kB as the server returns it, most of it the image list, as on a cloud's nodes. */
export function realisticNode(name) {
  const capacity = { cpu: '4', memory: '16393220Ki', pods: '110', 'ephemeral-storage': '98831908Ki' };
  const conditions = ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable', 'Ready'];
  return {
    metadata: {
      name,
      labels: {
        'kubernetes.io/arch': 'amd64',
        'kubernetes.io/os': 'linux',
        'kubernetes.io/hostname': name,
        'node.kubernetes.io/instance-type': 'standard-4',
        'topology.kubernetes.io/region': 'region-1',
        'topology.kubernetes.io/zone': `region-1-${hex(name)[0]}`,
      },
      annotations: {
        'csi.volume.kubernetes.io/nodeid': `{"disk.example.com":"${hex(name)}"}`,
        'node.alpha.kubernetes.io/ttl': '0',
      },
    },
    spec: { providerID: `example://${hex(name).slice(0, 24)}` },
    status: {
      capacity,
      allocatable: capacity,
      addresses: [{ type: 'Hostname', address: name }],
      conditions: conditions.map((type) => ({
        type,
        status: type === 'Ready' ? 'True' : 'False',
        reason: `Kubelet${type}`,
        message: `the kubelet reports on ${type}`,
        lastHeartbeatTime: TIME,
        lastTransitionTime: TIME,
      })),
      nodeInfo: {
        machineID: hex(`m${name}`).slice(0, 32),
        bootID: hex(`b${name}`).slice(0, 36),
        kubeletVersion: 'v1.34.3',
        operatingSystem: 'linux',
      },
      images: range(0, 27).map((index) => ({
        names: [
          `example.invalid/team/image-${index}@sha256:${hex(`${index}`)}`,
          `example.invalid/team/image-${index}:v1.${index}.0`,
        ],
        sizeBytes: 10_000_000 + index,
      })),
    },
  };
}

/** Two containers, and about 5 kB as the server returns it. */
export const realisticPodSpec = (resources) => ({
  containers: ['main', 'sidecar'].map((name) =>
    container(name, resources, {
      args: ['--port=8080', '--log-level=info'],
      env: range(0, 6).map((index) => ({ name: `SETTING_${index}`, value: hex(name + index).slice(0, 24) })),
      ports: [{ containerPort: name === 'main' ? 8080 : 9090 }],
      readinessProbe: { httpGet: { path: '/readyz', port: 8080 } },
    }),
  ),
});

export const runningStatus = ({ containers }) => ({
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: TIME }],
  containerStatuses: containers.map(({ name, image, resources }) => ({
    name,
    image,
    ready: true,
    resources,
    state: { running: {} },
  })),
});

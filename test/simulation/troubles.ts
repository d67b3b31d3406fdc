// What may happen before a poll, each with its chance.
import { slotsOf } from '../../src/sizing/policy.ts';
import { ONE } from '../../src/sizing/quantity.ts';
import { differences, REPLICAS } from '../../src/sizing/resources.ts';
import { EXCUSES } from './excuses.ts';
import { OUTAGES } from './model.ts';

export function changeNodes(cluster, by) {
  cluster.nodes = Math.min(Math.max(cluster.nodes + by, 1), 60);
  return `to ${cluster.nodes}`;
}

export function setImage({ cluster, excuses }, image) {
  if (image === cluster.workload.image) return image;
  excuses.grantToPresent(EXCUSES.edited);
  Object.assign(cluster.workload, { image, version: cluster.workload.version + 1 });
  // A StatefulSet would wait for them for ever, which is no business of the nanny's.
  if (image === 'good') cluster.pods = cluster.pods.filter((pod) => pod.image === 'good');
  return image;
}

export function troublesOf(world, pick) {
  const { cluster, bornAs, excuses } = world;
  const referees = Object.values(world.referees);
  const pairs = Object.values(world.replicas);
  const set = (object, key, value) => {
    object[key] = value;
    return `${value}`;
  };
  const revert = (manager, annotation = undefined) => {
    for (const referee of referees) referee.provokedAt = cluster.now;
    excuses.grantToPresent(EXCUSES.edited);
    cluster.writeTemplate(
      manager,
      differences(slotsOf(world.targets.main), cluster.workload.resources, bornAs),
      annotation,
    );
  };
  const loseAnnotation = () => {
    if (!world.sizing.object || cluster.workload.annotation) loseHistory();
  };
  const loseHistory = () => {
    for (const referee of referees) referee.annotationLost();
    excuses.grantToPresent(EXCUSES.lost);
  };
  const withPod = (befall) => () => {
    const pod = pick(...cluster.pods);
    return pod !== undefined && befall(pod);
  };
  const scale = (replicas) => {
    if (cluster.kind === 'DaemonSet' || world.targets.replicas) return undefined;
    cluster.workload.version++;
    excuses.scale(replicas);
    return `${replicas}`;
  };
  const { replicas: usual } = cluster;
  /** It begins seldom, and lasts a minute or a few. */
  const spell = (key, ...values) => [
    0.08,
    () =>
      cluster[key] || world.random() < 0.1
        ? set(cluster, key, cluster[key] ? undefined : pick(...values))
        : false,
  ];

  return {
    'the cluster grows': [0.06, () => changeNodes(cluster, pick(1, 1, 2, 9))],
    'the cluster shrinks': [0.05, () => changeNodes(cluster, -pick(1, 1, 2, 9))],
    'the cluster cannot be counted': [
      0.02,
      () => set(world, 'uncountable', !world.uncountable && world.random() < 0.3),
    ],
    restart: [0.02, () => pick(...pick(...pairs)).restart()],
    failover: [
      0.02,
      () =>
        pick(...pairs)
          .reverse()[1]
          .standBy(),
    ],
    'the formula for CPU is edited': [0.005, () => void set(world.targets, 'main', world.loadMain())],
    'OOM kill': [0.005, withPod((pod) => cluster.oomKill(pod))],
    'a node dies': [0.005, withPod((pod) => cluster.update(pod, { nodeLost: true }))],
    'a pod is deleted': [0.02, withPod((pod) => cluster.deletePod(pod))],
    'a pod is unready for a poll': [0.02, withPod((pod) => set(pod, 'unreadyUntil', cluster.now + 10_000))],
    'a person pauses or resumes': [
      0.01,
      () =>
        void set(
          cluster.workload,
          'pause',
          cluster.workload.pause ? undefined : { until: Number.POSITIVE_INFINITY },
        ),
    ],
    'the rollout is paused or resumed': [0.01, () => set(cluster, 'moves', !cluster.moves)],
    'someone scales it': [
      0.02,
      () => scale(cluster.replicas === usual ? pick(0, Math.max(1, usual - 1)) : usual),
    ],
    'the image becomes': [0.005, () => setImage(world, cluster.workload.image === 'good' ? 'bad' : 'good')],
    'new pods are refused': spell('outage', ...Object.values(OUTAGES)),
    'new pods wait': spell('startsWaitFor', 'ContainerCreating', 'PodInitializing'),
    'the kubelet answers': [
      0.03,
      () =>
        set(
          cluster,
          'verdict',
          pick(
            'apply',
            'apply',
            'apply',
            'apply',
            'restart',
            'ignore',
            'Deferred',
            'Error',
            'static CPU manager',
            'page cache',
          ),
        ),
    ],
    'a controller reverts': [0.03, () => revert('argocd-controller')],
    'a deployment tool resets the values': [
      0.02,
      () => {
        revert('helm');
        if (world.targets.replicas && cluster.replicas > 1)
          cluster.writeTemplate('helm', [{ ...REPLICAS, to: ONE }]);
      },
    ],
    'someone replaces the object': [0.01, () => [loseAnnotation(), revert('kubectl-replace', '')]],
    'the annotation is cut short': [
      0.005,
      () => [
        loseAnnotation(),
        cluster.writeTemplate('someone', [], cluster.workload.annotation?.slice(0, 99)),
      ],
    ],
    'the workload is created again': [0.01, () => [cluster.create(bornAs), loseHistory()]],
    ...(world.maySelect && {
      'the target is selected, and moves to a Sizing': [
        0.01,
        () => !world.usesSizing && set(world, 'usesSizing', true),
      ],
      'the target has left': [
        0.03,
        () => {
          if (!world.usesSizing || (!world.hasLeft && world.random() < 0.7)) return false;
          for (const replica of pairs.flat()) replica.restart();
          return set(world, 'hasLeft', !world.hasLeft);
        },
      ],
      'the target is observed': [
        0.03,
        () =>
          world.usesSizing &&
          (world.isObserved || world.random() < 0.3) &&
          set(world, 'isObserved', !world.isObserved),
      ],
      'the Sizing is deleted': [
        0.005,
        () => world.usesSizing && [loseHistory(), set(world.sizing, 'object', undefined)],
      ],
    }),
  };
}

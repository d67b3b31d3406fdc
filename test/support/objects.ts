import { formatQuantity, parseQuantity } from '../../src/sizing/quantity.ts';
import { freePort, mountedVolume } from './scratch.ts';
import { inParallel, range, until } from './wait.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

export const rule = (resources, verbs, apiGroup = '') => ({
  apiGroups: [apiGroup],
  resources: resources.split(' '),
  verbs: verbs.split(' '),
});
export const LIST_NODES = rule('nodes', 'list');
export const PATCH_WORKLOADS = rule('deployments statefulsets daemonsets replicasets', 'get patch', 'apps');
export const LEAST_RULES = [LIST_NODES, PATCH_WORKLOADS];

export const node = (name, { labels = {}, spec = {}, ready = 'True', cpu = '4', memory = '16Gi' } = {}) => ({
  metadata: { name, labels },
  spec,
  status: { capacity: { cpu, memory }, conditions: [{ type: 'Ready', status: ready }] },
});

/** Adds or removes nodes named `node-N` until there are `count` of them. Any other node is removed. */
export async function setNodes(cluster, count, make = node) {
  const { items } = await cluster.call('GET', '/api/v1/nodes');
  const present = new Set(items.map(({ metadata }) => metadata.name));
  const wanted = new Set(range(0, count).map((index) => `node-${index}`));
  await inParallel([...present.difference(wanted)], (name) =>
    cluster.call('DELETE', `/api/v1/nodes/${name}`),
  );
  await inParallel([...wanted.difference(present)], (name) =>
    cluster.call('POST', '/api/v1/nodes', make(name)),
  );
}

export const container = (name, resources = {}, rest = {}) => ({
  name,
  image: 'example.invalid/addon',
  resources,
  ...rest,
});
export const both = (values) => ({ requests: values, limits: values });

/** Resources in one spelling, since the server respells quantities. */
export function byValue(resources = {}) {
  const respell = (values) =>
    Object.fromEntries(
      Object.entries(values).map(([name, text]) => [name, formatQuantity(parseQuantity(text), name)]),
    );
  return Object.fromEntries(Object.entries(resources).map(([field, values]) => [field, respell(values)]));
}

let serial = 0;

/** A new namespace, and the things that tests make in one. */
export async function createNamespace(cluster, name = `test-${++serial}`, labels = {}) {
  const core = `/api/v1/namespaces/${name}`;
  await cluster.call('POST', '/api/v1/namespaces', { metadata: { name, labels } });
  await cluster.call('POST', `${core}/serviceaccounts`, { metadata: { name: 'default' } });
  const list = async (plural) => (await cluster.call('GET', `${core}/${plural}`)).items;

  return {
    name,
    core,
    pods: () => list('pods'),
    events: () => list('events'),
    createAccount: (rules = LEAST_RULES) => createAccount(cluster, name, rules),

    limitRange: (...limits) =>
      cluster.call('POST', `${core}/limitranges`, { metadata: { name: 'range' }, spec: { limits } }),

    /** Has every new pod refused by a webhook that is down, and returns what ends that. */
    async breakPodWebhook() {
      const webhooks = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';
      const webhook = {
        name: 'injector.example.com',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        clientConfig: { url: `https://127.0.0.1:${await freePort()}/` },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
      };
      await cluster.call('POST', webhooks, { metadata: { name }, webhooks: [webhook] });
      const probe = { metadata: { name: 'probe' }, spec: { containers: [container('main')] } };
      await until('the webhook', () =>
        cluster.call('POST', `${core}/pods?dryRun=All`, probe).then(
          () => false,
          () => true,
        ),
      );
      return () => cluster.call('DELETE', `${webhooks}/${name}`);
    },

    /** It takes the quota controller, which fills in what is used. */
    async quota(hard, scopes = {}) {
      await cluster.call('POST', `${core}/resourcequotas`, {
        metadata: { name: 'quota' },
        spec: { hard, ...scopes },
      });
      await until(
        'the quota',
        async () => (await cluster.call('GET', `${core}/resourcequotas/quota`)).status.used,
        240_000,
      );
    },

    async createWorkload({
      name: workloadName = 'addon',
      kind = 'Deployment',
      resources = {},
      pod = {},
      spec = {},
      namespace = name,
    } = {}) {
      const collection = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s`;
      const labels = { app: workloadName };
      const template = { metadata: { labels }, spec: { containers: [container('main', resources)], ...pod } };
      await cluster.call('POST', collection, {
        metadata: { name: workloadName },
        spec: { selector: { matchLabels: labels }, template, ...spec },
      });
      return workloadAt(cluster, `${collection}/${workloadName}`);
    },

    async createPod(podName, { labels = {}, spec = {}, status = undefined, ownerReferences = [] } = {}) {
      const metadata = { name: podName, labels, ownerReferences };
      await cluster.call('POST', `${core}/pods`, {
        metadata,
        spec: { containers: [container('main')], ...spec },
      });
      if (status) await cluster.call('PATCH', `${core}/pods/${podName}/status`, { status });
    },
  };
}

export function workloadAt(cluster, path) {
  const workload = {
    path,
    read: () => cluster.call('GET', path),
    generation: async () => (await workload.read()).metadata.generation,
    /** Who has written the pod template. */
    templateWriters: async () =>
      (await workload.read()).metadata.managedFields
        .filter(({ fieldsV1 }) => fieldsV1['f:spec']?.['f:template'])
        .map(({ manager }) => manager),
    async resources(name = undefined) {
      const { containers, initContainers = [] } = (await workload.read()).spec.template.spec;
      return byValue(
        [...containers, ...initContainers].find((candidate) => !name || candidate.name === name).resources,
      );
    },
    cpu: async () => (await workload.resources()).requests?.cpu,
    untilCpu: (cpu) =>
      until(
        async () => `${path} to request ${cpu}, not ${await workload.cpu()}`,
        async () => (await workload.cpu()) === cpu,
      ),
    annotation: async (key) => (await workload.read()).metadata.annotations?.[key],
    annotate: (key, value) => cluster.call('PATCH', path, { metadata: { annotations: { [key]: value } } }),
    /** Writes as another controller would. */
    setResources: (resources, manager = 'someone') =>
      cluster.call('PATCH', `${path}?fieldManager=${manager}`, {
        spec: { template: { spec: { containers: [{ name: 'main', resources }] } } },
      }),
  };
  return workload;
}

/** A service account with exactly these rules. */
async function createAccount(cluster, namespace, rules) {
  const name = `nanny-${++serial}`;
  await cluster.call('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name } });
  const account = await logIn(cluster, namespace, name);
  await account.grant(rules);
  return account;
}

/** The files that a pod of this service account would find mounted. */
export async function logIn(cluster, namespace, name) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}`;
  const username = `system:serviceaccount:${namespace}:${name}`;
  const issueToken = async (spec = {}) =>
    (await cluster.call('POST', `${path}/token`, { spec: { expirationSeconds: 86_400, ...spec } })).status
      .token;
  const token = await issueToken();

  const account = {
    name,
    path,
    username,
    token,
    issueToken,
    volume: mountedVolume({ token, namespace, 'ca.crt': cluster.pki.ca.cert }),
    requests: (verb = undefined, resource = undefined) =>
      cluster
        .audit(username)
        .filter((entry) => (!verb || entry.verb === verb) && (!resource || entry.resource === resource)),
    grant: (rules) => grant(cluster, { kind: 'User', name: username }, rules),
  };
  return account;
}

/** Binds rules to a user or group, and waits until the authorizer knows of them. */
export async function grant(cluster, subject, rules) {
  const name = `grant-${++serial}`;
  const marker = { nonResourceURLs: [`/${name}`], verbs: ['get'] };
  await cluster.call('POST', `${RBAC}/clusterroles`, { metadata: { name }, rules: [...rules, marker] });
  await cluster.call('POST', `${RBAC}/clusterrolebindings`, {
    metadata: { name },
    roleRef: { kind: 'ClusterRole', name },
    subjects: [subject],
  });
  const who = subject.kind === 'User' ? { user: subject.name } : { groups: [subject.name] };
  const review = { spec: { ...who, nonResourceAttributes: { verb: 'get', path: `/${name}` } } };
  await until(
    'RBAC',
    async () =>
      (await cluster.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review)).status
        .allowed,
  );
}

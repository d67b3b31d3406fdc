import { json } from 'node:stream/consumers';
import { startHttpServer } from './http-server.ts';
import { untilTestEnds } from './scene.ts';
import { until } from './wait.ts';

/** A real mutating webhook for the Deployments of one namespace. `mutate(object)` gives a JSON patch, or a denial as text. */
export async function installWebhook(cluster, namespace, addon, mutate) {
  let probed = false;
  const server = await startHttpServer(cluster.pki, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    probed ||= review.dryRun;
    const patch = review.dryRun ? [] : await mutate(review.object);
    const answer =
      typeof patch === 'string'
        ? { uid: review.uid, allowed: false, status: { message: patch } }
        : { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ apiVersion, kind, response: answer }));
  });
  untilTestEnds(server);
  await cluster.call('POST', '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations', {
    metadata: { name: namespace.name },
    webhooks: [
      {
        name: 'webhook.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 30,
        clientConfig: { url: `https://127.0.0.1:${server.port}`, caBundle: btoa(cluster.pki.ca.cert) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace.name } },
        rules: [
          { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['deployments'] },
        ],
      },
    ],
  });
  await until('the webhook', () => cluster.call('PATCH', `${addon.path}?dryRun=All`, {}).then(() => probed));
}

// The floor: the nanny's own requests for one target, in the least Node that can make them. It decides nothing.
const { readFileSync } = require('node:fs');
const { connect } = require('node:http2');

const flag = (name) => process.argv.findLast((arg) => arg.startsWith(`--${name}=`)).split('=')[1];
const mounted = (name) => readFileSync(`${flag('service-account-dir')}/${name}`, 'utf8');
const token = mounted('token');
const session = connect(`https://127.0.0.1:${process.env.KUBERNETES_SERVICE_PORT}`, {
  ca: mounted('ca.crt'),
});

const send = (headers, body) =>
  new Promise((resolve) => {
    let text = '';
    session
      .request({ authorization: `Bearer ${token}`, ...headers })
      .on('data', (chunk) => {
        text += chunk;
      })
      .on('end', () => resolve(JSON.parse(text)))
      .end(body);
  });

const workload = `/apis/apps/v1/namespaces/${flag('namespace')}/deployments/${flag('deployment')}`;
const metadataOnly = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

let polls = 0;
process.on('SIGUSR2', () => console.log(polls));

async function poll(first) {
  const nodes = await send({ ':path': '/api/v1/nodes?limit=1', accept: metadataOnly });
  await send({ ':path': workload });
  if (first) {
    const requests = { cpu: `${nodes.metadata.remainingItemCount}m` };
    await send(
      { ':path': workload, ':method': 'PATCH', 'content-type': 'application/strategic-merge-patch+json' },
      JSON.stringify({
        spec: { template: { spec: { containers: [{ name: 'main', resources: { requests } }] } } },
      }),
    );
  }
  polls++;
  setTimeout(poll, Number(flag('poll-period')));
}
void poll(true);

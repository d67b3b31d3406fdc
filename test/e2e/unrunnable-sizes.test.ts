// Each file in test/fixtures/cases that has flags, on four nodes of 16Gi.
import { readdirSync, readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { describe, expect, onTestFinished, test } from 'vitest';
import { playKubelet } from '../support/kubelet.ts';
import { byValue, workloadAt } from '../support/objects.ts';
import { IN_PLACE_RULES, WATCHFUL_RULES } from '../support/pod-scene.ts';
import { setScene, untilTestEnds, useCluster } from '../support/scene.ts';
import { until } from '../support/wait.ts';

const cluster = useCluster({ controllers: true });
const FOLDER = 'test/fixtures/cases';

async function caseScene(file, rules) {
  const text = readFileSync(`${FOLDER}/${file}`, 'utf8');
  const flags = /^# flags: (.*)/.exec(text)[1].split(' ');
  const scene = await setScene(cluster, { nodes: 4, rules, workload: null });
  const { namespace } = scene;
  const kubelet = untilTestEnds(playKubelet(cluster, namespace));
  const objects = loadAll(text);
  const workload = objects.pop();
  const specsOf = (wanted) => objects.filter(({ kind }) => kind === wanted).map(({ spec }) => spec);
  for (const { limits } of specsOf('LimitRange')) await namespace.limitRange(...limits);
  const collection = `/apis/apps/v1/namespaces/${namespace.name}/${workload.kind.toLowerCase()}s`;
  await cluster.call('POST', collection, workload);
  const addon = workloadAt(cluster, `${collection}/w`);
  onTestFinished(() => cluster.call('DELETE', addon.path));

  const count = workload.kind === 'DaemonSet' ? 4 : (workload.spec.replicas ?? 1);
  const running = async () =>
    (await namespace.pods()).filter(({ status }) => status.containerStatuses?.[0].ready);
  const readyCount = ({ status }) => status.readyReplicas ?? status.numberReady;
  if (file !== 'pending-pod.yaml')
    await until('the pods', async () => readyCount(await addon.read()) === count);
  // After the pods: a quota is charged for each try at creating one, and is put right only minutes later.
  for (const { hard } of specsOf('ResourceQuota')) await namespace.quota(hard);
  const uids = async () => (await running()).map(({ metadata }) => metadata.uid).sort();
  const before = await uids();
  const requestOf = (resources) => byValue(resources).requests.memory;
  const sizes = async () =>
    (await running()).flatMap(({ spec, status }) =>
      [spec.containers[0], status.containerStatuses[0]].map(({ resources }) => requestOf(resources)),
    );
  return {
    kubelet,
    start: () => scene.start(flags),
    check: () => scene.check(flags),
    template: async () => requestOf(await addon.resources()),
    keptItsPods: async () => `${await uids()}` === `${before}`,
    untilRunningAt: (memory) =>
      until(
        async () => `pods at ${memory}, not ${await sizes()}`,
        async () => `${await sizes()}` === `${Array(2 * count).fill(memory)}`,
      ),
  };
}

/** Each is given its scene, and whether the nanny may read LimitRanges and quotas. */
const CASES = {
  async 'daemonset-infeasible.yaml'({ start, template, keptItsPods, untilRunningAt }) {
    const nanny = start();
    await nanny.untilLog(/^rolled back pod .* Infeasible/);
    await untilRunningAt('128Mi');
    await nanny.polls(5, 'scale_up_down_delay');
    expect([await template(), await keptItsPods(), nanny.logs(/^requested/).length]).toEqual([
      '128Mi',
      true,
      1,
    ]);
  },
  async 'larger-than-any-node.yaml'({ start, check, template, keptItsPods }) {
    expect(await check()).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/FAIL .*21Gi of memory fits no node/),
    });
    const nanny = start();
    await nanny.polls(5, 'scale_up_down_delay');
    expect(nanny.logs(/21Gi of memory fits no node/)).toMatchObject([{ level: 'warn' }]);
    expect([await template(), await keptItsPods()]).toEqual(['128Mi', true]);
  },
  async 'limitrange-max.yaml'({ start, check, untilRunningAt }, mayLook) {
    if (mayLook) expect((await check()).stdout).toMatch(/warn .*held at 256Mi by the LimitRange range/);
    const nanny = start();
    const line = await nanny.untilLog(
      mayLook ? /held at 256Mi by the LimitRange range/ : /^rolled back .* maximum memory usage/,
    );
    await untilRunningAt(mayLook ? '256Mi' : '128Mi');
    expect(line.level).toBe('warn');
  },
  async 'limitrange-ratio-fallback.yaml'({ start, template, keptItsPods, untilRunningAt }, mayLook) {
    const nanny = start();
    await nanny.untilLog(
      mayLook ? /held at 256Mi by the LimitRange/ : /a size failed .* limit to request ratio/,
    );
    if (mayLook) await nanny.untilLog(/the kubelet applied/);
    else await untilRunningAt('300Mi');
    await nanny.polls(5);
    expect([await template(), await keptItsPods()]).toEqual(['300Mi', true]);
  },
  async 'pending-pod.yaml'({ start, check, template, untilRunningAt }) {
    await until('check to see the pod', async () =>
      /would fall back .* Pending/.test((await check()).stdout),
    );
    await start().untilLog(/falling back .* Pending at the template's size/);
    await untilRunningAt('256Mi');
    expect(await template()).toBe('256Mi');
  },
  async 'quota-fallback.yaml'({ start, check, template, keptItsPods }, looksFirst) {
    const [refusal, logged] = looksFirst
      ? [/FAIL .*ResourceQuota quota has 272Mi left/, /is not written, .* ResourceQuota/]
      : [/FAIL .*exceeded quota/, /a size failed .* exceeded quota/];
    expect(await check()).toMatchObject({ status: 1, stdout: expect.stringMatching(refusal) });
    const nanny = start();
    await nanny.untilLog(logged);
    await nanny.polls(5, 'scale_up_down_delay');
    expect([await template(), await keptItsPods()]).toEqual(['128Mi', true]);
  },
  async 'transient-kubelet-error.yaml'({ start, kubelet, template, keptItsPods }) {
    kubelet.answer = () => 'Error';
    const nanny = start();
    await nanny.untilLog(/^requested/);
    await nanny.polls(20);
    kubelet.answer = () => 'apply';
    await nanny.untilLog(/the kubelet applied/);
    expect([await template(), await keptItsPods()]).toEqual(['256Mi', true]);
  },
};

test('every case that has flags is here', () =>
  expect(Object.keys(CASES)).toEqual(
    readdirSync(FOLDER).filter((file) => readFileSync(`${FOLDER}/${file}`, 'utf8').startsWith('# flags:')),
  ));

describe.each(Object.keys(CASES))('%s', (file) => {
  test('with the rights to look first', async () => CASES[file](await caseScene(file, WATCHFUL_RULES), true));
  if (/limitrange|quota/.test(file))
    test('without them', async () => CASES[file](await caseScene(file, IN_PLACE_RULES), false));
});

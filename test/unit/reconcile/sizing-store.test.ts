// A resize and its history take three requests. Wherever the nanny dies between them, the next one reads what is true.
import { expect, test } from 'vitest';
import { NO_HISTORY } from '../../../src/planner/history/history.ts';
import { SizingStore } from '../../../src/reconcile/store/sizing-store.ts';
import { TransportError } from '../../../src/transport/failure.ts';
import { ModelSizing } from '../../simulation/sizings.ts';
import { sized } from '../../support/fixtures.ts';

const [BEFORE, AFTER] = [1000, 2000];

test.each([
  [0, BEFORE],
  [1, BEFORE],
  [2, AFTER],
  [3, AFTER],
])('after %i of the requests, the history is that of %i', async (requests, savedAt) => {
  const [sizing, workload] = [new ModelSizing(), { object: {}, resources: sized({ limits: { cpu: '1' } }) }];
  let left = Number.POSITIVE_INFINITY;
  const send = (request) => {
    if (left-- <= 0) throw new TransportError('reset', 'the nanny has died');
    return request();
  };
  const resize = () => Object.assign(workload, { resources: sized({ limits: { cpu: '2' } }) });
  const open = () =>
    new SizingStore(
      sizing.apiFor(send),
      { kind: 'Deployment', namespace: 'ns', name: 'addon' },
      { write: async () => send(resize) },
    );

  const store = open();
  await store.read(workload, AFTER);
  await store.write(workload, { ...NO_HISTORY, savedAt: BEFORE }, { changes: [], annotations: {} });
  left = requests;
  await store
    .write(workload, { ...NO_HISTORY, savedAt: AFTER }, { changes: [{}], annotations: {} })
    .catch(() => {});
  // An autoscaler's change is not the resize.
  workload.resources.set('replicas', 5n);
  expect((await open().read(workload, AFTER)).history.savedAt).toBe(savedAt);
});

import { expect, test } from 'vitest';
import { readCpaParameters } from '../../../src/config/cpa/cpa.ts';
import { estimate } from '../../../src/sizing/estimate.ts';
import { formatValue } from '../../../src/sizing/resources.ts';
import { policyFile, sourceFor } from '../../support/fixtures.ts';
import { scratchFile } from '../../support/scratch.ts';

const load = (target) =>
  sourceFor(`--policy=${scratchFile(policyFile([{ workload: 'deployment/a', ...target }]))}`).reload();
const cpu = (formula) => ({ containers: { main: { cpu: formula } } });

test.each([
  [{}, 'exactly one key'],
  [{ linear: '{}', ladder: '{}' }, 'exactly one key'],
  [{ ladder: '{"nodeToReplicas": [[1, 1]]}' }, 'ladder: has nothing to scale by'],
  [{ ladder: '{"nodesToReplicas": [[1]]}' }, 'nodesToReplicas[0][1]'],
  [{ linear: '{"nodesPerReplica": -1}' }, 'not a number of zero or more'],
  [{ linear: '{"nodesPerReplica": 1, "min": 100001}' }, 'from 0 to 100000'],
])("cpa's parameters %j are refused", (data, problem) =>
  expect(() => readCpaParameters(data, () => {})).toThrow(problem),
);

test("cpa's keys match in any letter case, and an unknown one gets a warning", () => {
  const warnings = [];
  expect(
    readCpaParameters({ linear: '{"NODESPERREPLICA": 2, "mix": 1}' }, (warning) => warnings.push(warning)),
  ).toEqual({ nodesPerReplica: 2 });
  expect(warnings).toEqual([expect.stringContaining('"mix" is ignored')]);
});

test.each([
  [cpu({ base: '10m', step: '5m', nodesPerStep: 4, limit: 'keep' }), '25m'],
  [cpu({ step: '5m', nodesPerStep: 4, coresPerStep: 8, limit: 'keep' }), '25m'],
  [cpu({ perNode: '10m', perCore: '1m', combine: 'largest', limit: 'keep' }), '100m'],
  [
    cpu({
      base: '1m',
      nodeLadder: [
        [50, '1'],
        [5, '200m'],
      ],
      limit: 'keep',
    }),
    '201m',
  ],
  [cpu({ base: '100m', limit: { base: '1', perNode: '1m' } }), '1010m 100m'],
  [cpu({ limit: { base: '2' } }), '2'],
  [{ replicas: { nodesPerReplica: 0.00001 } }, '100000'],
  [
    {
      replicas: {
        nodesPerReplica: 16,
        coresToReplicas: [
          [1, 1],
          [32, 3],
        ],
      },
    },
    '3',
  ],
])('at 10 nodes and 40 cores, %j wants %s', async (target, wanted) => {
  const [translated] = (await load(target)).policy.targets;
  expect(
    estimate(translated, { nodes: 10, cores: 40 }, new Map([['replicas', 1n]]))
      .map((slot) => formatValue(slot.wanted, slot.resource))
      .join(' '),
  ).toBe(wanted);
});

test.each([
  [{}, 'containers: is required, or else replicas'],
  [{ workload: 'ds/a', replicas: { nodesPerReplica: 1 } }, 'replicas: cannot be set on a DaemonSet'],
  [{ replicas: { min: 2 } }, 'replicas: has nothing to scale by'],
  [cpu({ base: 1, step: 1 }), 'cpu.step: goes together with nodesPerStep'],
  [cpu({ base: 1, limit: { bse: 1 } }), 'cpu.limit.bse: is not a known key'],
])('%j is refused', async (target, problem) => expect((await load(target)).error.message).toContain(problem));

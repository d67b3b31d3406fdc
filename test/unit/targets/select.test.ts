import { expect, test } from 'vitest';
import { NO_SELECTION, select } from '../../../src/targets/select.ts';
import { policyOf } from '../../support/fixtures.ts';
import { range } from '../../support/wait.ts';

const containers = { '*': { cpu: { base: '1' } } };
const candidate = (name, more = {}) => ({
  ref: { kind: 'Deployment', namespace: 'team', name },
  labels: { a: 'b' },
  containers: ['main'],
  ...more,
});
const surveyOf = (candidates, more = {}) => ({
  candidates,
  namespaces: new Map([['team', { on: 'yes' }]]),
  vpas: [],
  kindOf: ({ kind }) => kind,
  isOwn: ({ name }) => name === 'nanny',
  ...more,
});
const namesIn = ({ chosen }) => [...chosen.keys()].map((id) => id.split('/').at(-1));

test('past the limit it keeps the targets that it has, and counts the named ones', async () => {
  const policy = await policyOf([
    { select: { labels: 'a' }, containers },
    { workload: 'deployment/named', containers },
  ]);
  const known = range(0, 998).map((index) => candidate(`z${index}`));
  const first = select(policy, surveyOf(known), NO_SELECTION);
  const { chosen, passedOver } = select(policy, surveyOf([candidate('b'), candidate('a'), ...known]), first);
  expect([chosen.size, passedOver]).toMatchObject([999, [{ id: 'team/deployment/b', reason: 'limit' }]]);
  expect(chosen.get('team/deployment/z0').targets[0]).toBe(first.chosen.get('team/deployment/z0').targets[0]);
});

test('while the namespaces are unknown, a later selector takes nothing', async () => {
  const policy = await policyOf([
    { select: { namespaceLabels: 'on' }, containers },
    { select: { labels: 'a' }, containers },
  ]);
  expect(
    namesIn(select(policy, surveyOf([candidate('api')], { namespaces: undefined }), NO_SELECTION)),
  ).toEqual([]);
});

test("it passes over the nanny's own workload, and one that has none of the containers", async () => {
  const policy = await policyOf([{ select: { labels: 'a' }, containers: { main: containers['*'] } }]);
  const all = [candidate('api'), candidate('nanny'), candidate('other', { containers: ['app'] })];
  const selection = select(policy, surveyOf(all), NO_SELECTION);
  expect([namesIn(selection), selection.passedOver.map(({ reason }) => reason)]).toEqual([
    ['api'],
    ['scaler', 'no-container'],
  ]);
});

test.each([
  [{ namespace: 'other' }, {}, { labels: 'a' }, []],
  [{}, { namespace: 'other' }, { labels: 'a' }, []],
  [{}, { namespace: 'other' }, { namespaceLabels: 'on' }, ['api']],
])('with %j and the defaults %j, %j takes %j', async (own, defaults, labels, names) => {
  const policy = await policyOf([{ select: labels, containers, ...own }], { defaults });
  expect(namesIn(select(policy, surveyOf([candidate('api')]), NO_SELECTION))).toEqual(names);
});

test.each([
  [{ select: {}, containers }, 'targets[0].select: would take every workload'],
  [{ select: { labels: ' ' }, containers }, 'would take every workload'],
  [{ select: { labels: 'a b' }, containers }, 'is not a label selector'],
  [{ select: { labels: 'a', kinds: [] }, containers }, 'kinds: is empty'],
  [{ select: { labels: 'a', kinds: ['deploymnet'] }, containers }, 'did you mean "deployment"'],
  [{ select: { label: 'a' }, containers }, 'did you mean "labels"'],
  [{ select: { labels: 'a' }, workload: 'deployment/a', containers }, 'cannot be given beside select'],
  [{ containers }, 'workload: is required, or else select'],
  [{ select: { labels: 'a' }, containers: { '*': { cpu: { learn: 'both' } } } }, 'needs a max'],
  [{ select: { labels: 'a' }, containers: { '*': {} } }, 'has nothing to manage'],
])('%j is refused, once', async (target, message) => {
  const error = await policyOf([target]).catch((thrown) => thrown);
  expect(error.message.split(message)).toHaveLength(2);
});

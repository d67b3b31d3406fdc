import { policyFile } from '../test/support/fixtures.ts';
import { both } from '../test/support/objects.ts';
import { scratchFile } from '../test/support/scratch.ts';
import { range, until } from '../test/support/wait.ts';
import { anonymousMiB, cpuMs, mappedMiB } from './proc.ts';
import { observe, SIZING, sizeFor } from './subject.ts';

const SECONDS = 30;

export const poll = (cluster, program, nodes, flags = []) =>
  observe(cluster, program, { flags: [...SIZING, ...flags], resources: sizeFor(nodes) }, ({ steadyCost }) =>
    steadyCost(SECONDS),
  );

/** Memory after each tenth of many polls, with a scrape of /metrics every second. */
export const longRun = (cluster, program, nodes, polls) =>
  observe(
    cluster,
    program,
    { periodMs: 5, resources: sizeFor(nodes) },
    async ({ untilPolls, pid, peakMiB }) => {
      const samples = [];
      for (const tenth of range(1, 11)) {
        await untilPolls((polls * tenth) / 10);
        samples.push(anonymousMiB(pid));
      }
      return { samples, peakMiB: peakMiB() };
    },
  );

/** The median of 21 starts of each program. They take turns, so that a slow minute of the machine slows them all. */
export async function startUps(cluster, programs) {
  const samples = Object.fromEntries(Object.keys(programs).map((name) => [name, []]));
  const measure = async ({ addon, pid }) => {
    await until('a resize', addon.cpu);
    return cpuMs(pid);
  };
  for (const _ of range(0, 21)) {
    for (const [name, program] of Object.entries(programs))
      samples[name].push(await observe(cluster, program, { periodMs: 10_000 }, measure));
  }
  return Object.fromEntries(
    Object.entries(samples).map(([name, own]) => [name, own.sort((a, b) => a - b)[10]]),
  );
}

/** A count that takes a list and a watch. `lists` is how often that list was begun. */
export const tally = (cluster, program, resource, options) =>
  observe(cluster, program, options, async ({ steadyCost, account }) => {
    const cost = await steadyCost(SECONDS);
    // The count comes first. A resize then lists the addon's own pods, which is another collection.
    const lists = account.requests('list', resource);
    return { ...cost, lists: lists.filter(({ uri }) => uri === lists[0].uri).length };
  });

export const withPolicy = (targets) => [`--policy=${scratchFile(policyFile(targets))}`];
export const perCore = (name) => ({
  workload: `deployment/${name}`,
  containers: { main: { cpu: { base: '100m', perCore: '0.1m' } } },
});

/** The memory of a policy whose one target has these settings, and the right size already. */
export function policyMemory(cluster, program, settings) {
  const containers = { main: { cpu: { base: '100m' } } };
  const flags = withPolicy([{ workload: 'deployment/addon', containers, ...settings }]);
  return observe(
    cluster,
    program,
    { flags, resources: both({ cpu: '100m' }) },
    async ({ steadyCost, pid }) => ({
      ...(await steadyCost(SECONDS / 3)),
      mappedMiB: mappedMiB(pid),
    }),
  );
}

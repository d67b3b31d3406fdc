// cluster-proportional-autoscaler: its flags name the targets, and a ConfigMap has the parameters.
import type * as v from 'valibot';
import { NODE_STATES, type NodeFilter, type Policy } from '../../sizing/policy.ts';
import { isMapping } from '../../util/mapping.ts';
import { clip } from '../../util/text.ts';
import type { Flags } from '../flags/flags.ts';
import { nodeFilterOf, settingsOf, workloadsOf } from '../flags/from-flags.ts';
import { parseJson } from '../input/json.ts';
import { ConfigError, type Warn } from '../problems.ts';
import type { Settings } from '../values/settings.ts';
import { lenientMapping, validate } from '../values/shape.ts';
import { LADDER_KEYS, LINEAR_KEYS, type ReplicaParameters, replicaRule } from './replicas.ts';

/** Reads a ConfigMap's data, or `--default-params`: one key, `linear` or `ladder`, with JSON or a mapping under it. */
export function readCpaParameters(document: unknown, warn: Warn): ReplicaParameters {
  const entries = isMapping(document) ? Object.entries(document) : [];
  const [mode, value] = entries[0] ?? [];
  if (entries.length !== 1 || (mode !== 'linear' && mode !== 'ladder'))
    throw new ConfigError(
      `must have exactly one key, linear or ladder, and has ${clip(entries.map(([key]) => key).join(', '), 100) || 'none'}`,
    );
  try {
    const given = typeof value === 'string' ? (parseJson(value) ?? {}) : value;
    const read = <Keys extends v.ObjectEntries>(keys: Keys) =>
      validate(lenientMapping(keys, warn, { anyCase: true }), given);
    const parameters = mode === 'linear' ? read(LINEAR_KEYS) : read(LADDER_KEYS);
    replicaRule(parameters);
    return parameters;
  } catch (error) {
    throw error instanceof ConfigError ? error.within(mode) : error;
  }
}

/** The data of the ConfigMap that `--default-params` stands for. It must be JSON, since the Go tool may read it too. */
export function defaultCpaData(text: string): Record<string, string> {
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    throw new ConfigError('is not JSON; write it like {"linear":{"nodesPerReplica":16}}');
  }
  const data = Object.fromEntries(
    Object.entries(isMapping(document) ? document : {}).map(([key, value]) => [key, JSON.stringify(value)]),
  );
  readCpaParameters(data, () => {});
  return data;
}

export function cpaPolicy(
  flags: Flags,
  namespace: string,
  parameters: ReplicaParameters,
  warn: Warn,
): Policy {
  const filter = nodeFilterOf(flags);
  const nodes: NodeFilter = {
    ...filter,
    skip: parameters.includeUnschedulableNodes ? filter.skip : [...NODE_STATES],
    cores: 'allocatable',
  };
  const settings: Settings = { ...settingsOf(flags, warn), estimator: { kind: 'exact' } };
  const rules = [replicaRule(parameters)];
  return {
    targets: workloadsOf(flags, namespace).map((workload) => ({ workload, nodes, rules, ...settings })),
  };
}

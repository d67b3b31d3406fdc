import * as v from 'valibot';
import type { Formula, ResourceRule } from '../../sizing/policy.ts';
import type { Flags } from '../flags/flags.ts';
import { parseJson, parseJsonFile } from '../input/json.ts';
import { ConfigError, type Warn } from '../problems.ts';
import { qualifiedName, shortName } from '../values/names.ts';
import { dictionary, lenientMapping, scalar, validate } from '../values/shape.ts';
import { integer, quantity } from '../values/values.ts';

const amount = v.optional(scalar(quantity), '0');
const perStep = v.optional(scalar(integer(0, 1e9)), '0');

function schema(warn: Warn) {
  const struct = <const Entries extends v.ObjectEntries>(entries: Entries) =>
    lenientMapping(entries, warn, { anyCase: true });
  const formula = v.pipe(
    struct({ base: amount, step: amount, max: amount, nodesPerStep: perStep, coresPerStep: perStep }),
    v.transform(({ base, step, max, nodesPerStep, coresPerStep }): Formula => {
      if (step > 0n && nodesPerStep + coresPerStep === 0)
        warn('a step has no effect without nodesPerStep or coresPerStep');
      const terms = [
        { unit: 'nodes', amount: step, per: nodesPerStep },
        { unit: 'cores', amount: step, per: coresPerStep },
      ] as const;
      return {
        base,
        terms: terms.filter(({ per }) => per > 0),
        combine: 'largest',
        max: max > 0n ? max : undefined,
      };
    }),
  );
  const resources = v.optional(
    dictionary(qualifiedName, formula, 'must map resource names to their steps'),
    {},
  );
  return dictionary(
    shortName,
    struct({ requests: resources, limits: resources }),
    'must map container names to their requests and limits',
  );
}

/** The rules of each container that cpvpa's JSON names. */
export function readCpvpaConfig(document: unknown, warn: Warn): Map<string, ResourceRule[]> {
  const containers = [...validate(schema(warn), document)].map(([container, { requests, limits }]) => {
    const rules = [...new Set([...requests.keys(), ...limits.keys()])].map((resource): ResourceRule => {
      const formula = limits.get(resource);
      return {
        container,
        resource,
        request: requests.get(resource),
        limit: formula ? { kind: 'formula', formula } : { kind: 'keep' },
      };
    });
    return [container, rules] as const;
  });
  return new Map(containers);
}

/** A file of indented YAML cannot be a slip of JSON, and users have stored such files, so it is still read. */
export async function parseCpvpaFile(text: string, warn: Warn): Promise<unknown> {
  if (!/^(\s|#.*\n|---)*["']?[\w-]+["']?:/.test(text)) return parseJsonFile(text);
  warn('the file of --config-file is YAML, which cpvpa itself would refuse');
  return (await import('../input/document.ts')).parseDocument(text);
}

export const readDefaultConfig = (flags: Flags, warn: Warn) =>
  readCpvpaConfig(parseJson(flags['default-config'] ?? '') ?? {}, warn);

export function checkDefaultConfig(flags: Flags): void {
  const empty = [...readDefaultConfig(flags, () => {}).values()].flat().length === 0;
  if (empty && !flags.given.has('config-file'))
    throw new ConfigError('there is nothing to manage; name a container and a resource');
}

import { join } from 'node:path';
import { readCpvpaConfig } from './cpvpa.ts';
import { parseDocument } from './document.ts';
import type { Flags } from './flags.ts';
import { rulesFromAmounts, singleTargetPolicy, speaksCpvpa } from './from-flags.ts';
import { NANNY_CONFIGURATION, readNannyConfiguration } from './nanny-configuration.ts';
import { readPolicyFile } from './policy-file.ts';
import { ConfigError, type Warn } from './problems.ts';
import { readConfigFile } from './read-file.ts';
import type { Dialect } from './source.ts';

type ReadConfigMap = (name: string, key: string) => Promise<string | undefined>;

export function dialectOf(flags: Flags, namespace: string, readConfigMap: ReadConfigMap): Dialect {
  if (flags.policy) return { ...fromFile(flags.policy), translate: policyTranslator(namespace) };

  if (speaksCpvpa(flags)) {
    return {
      ...fromFile(flags['config-file']),
      translate(document = {}, warn) {
        const containers = new Map([...readDefaultConfig(flags, warn), ...readCpvpaConfig(document, warn)]);
        return singleTargetPolicy(flags, namespace, [...containers.values()].flat(), warn);
      },
    };
  }

  const configMap = configMapOf(flags);
  const directory = flags['config-dir'];
  return {
    ...(configMap
      ? {
          origin: `ConfigMap ${namespace}/${configMap}`,
          read: () => readConfigMap(configMap, NANNY_CONFIGURATION),
        }
      : fromFile(directory && join(directory, NANNY_CONFIGURATION))),
    translate(document, warn) {
      const overrides = document === undefined ? {} : readNannyConfiguration(document, warn);
      return singleTargetPolicy(flags, namespace, rulesFromAmounts(flags, overrides, warn), warn);
    },
  };
}

export const policyTranslator =
  (namespace: string): Dialect['translate'] =>
  (document, warn) => {
    if (document === undefined)
      throw new ConfigError('is missing or empty; --policy needs a NannyPolicy file');
    return readPolicyFile(document, namespace, warn);
  };

/** The ConfigMap that the configuration is read from through the API, if any. */
export const configMapOf = (flags: Flags): string | undefined =>
  flags['run-on-control-plane'] || !flags['config-dir'] ? flags['nanny-config-map-name'] : undefined;

export const readDefaultConfig = (flags: Flags, warn: Warn) =>
  readCpvpaConfig(parseDocument(flags['default-config'] ?? '') ?? {}, warn);

const fromFile = (path: string | undefined) => ({
  origin: path,
  read: () => (path ? readConfigFile(path) : undefined),
});

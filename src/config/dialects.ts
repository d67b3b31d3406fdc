import { join } from 'node:path';
import type { Flags } from './flags/flags.ts';
import { rulesFromAmounts, singleTargetPolicy, speaksCpa, speaksCpvpa } from './flags/from-flags.ts';
import { ConfigError } from './problems.ts';
import type { Dialect } from './source.ts';
import { NANNY_CONFIGURATION } from './values/names.ts';

/** Where configuration comes from. Each gives `undefined` for what is plainly absent. */
export interface Readers {
  file(path: string): Promise<string | undefined> | string | undefined;
  /** `defaults` is the data that an absent ConfigMap is to be created with. */
  configMap(name: string, defaults?: Record<string, string>): Promise<Record<string, string> | undefined>;
}

/** Only the reader of the dialect in use is loaded. */
export async function dialectOf(flags: Flags, namespace: string, readers: Readers): Promise<Dialect> {
  const fromFile = (path: string | undefined) => ({
    origin: path,
    read: () => (path ? readers.file(path) : undefined),
  });
  if (flags.policy) return { ...fromFile(flags.policy), ...(await policyReader(namespace)) };

  const configMap = configMapOf(flags);
  const origin = configMap && `ConfigMap ${namespace}/${configMap}`;
  if (speaksCpa(flags)) {
    const { cpaPolicy, defaultCpaData, readCpaParameters } = await import('./cpa/cpa.ts');
    const defaults =
      flags['default-params'] === undefined ? undefined : defaultCpaData(flags['default-params']);
    return {
      origin,
      read: async () => JSON.stringify(configMap ? await readers.configMap(configMap, defaults) : defaults),
      parse: (text) => JSON.parse(text),
      translate(document, warn) {
        if (document === undefined)
          throw new ConfigError('does not exist; create it, or give --default-params');
        return cpaPolicy(flags, namespace, readCpaParameters(document, warn), warn);
      },
    };
  }

  if (speaksCpvpa(flags)) {
    const { parseCpvpaFile, readCpvpaConfig, readDefaultConfig } = await import('./cpvpa/cpvpa.ts');
    return {
      ...fromFile(flags['config-file']),
      parse: parseCpvpaFile,
      translate(document = {}, warn) {
        const containers = new Map([...readDefaultConfig(flags, warn), ...readCpvpaConfig(document, warn)]);
        return singleTargetPolicy(flags, namespace, [...containers.values()].flat(), warn);
      },
    };
  }

  const directory = flags['config-dir'];
  const reader = configMap || directory ? await import('./addon-resizer/nanny-configuration.ts') : undefined;
  return {
    ...(configMap
      ? { origin, read: async () => (await readers.configMap(configMap))?.[NANNY_CONFIGURATION] }
      : fromFile(directory && join(directory, NANNY_CONFIGURATION))),
    parse: (text) => reader?.parseNannyConfiguration(text),
    translate(document, warn) {
      const overrides = reader && document !== undefined ? reader.readNannyConfiguration(document, warn) : {};
      return singleTargetPolicy(flags, namespace, rulesFromAmounts(flags, overrides, warn), warn);
    },
  };
}

export async function policyReader(namespace: string): Promise<Pick<Dialect, 'parse' | 'translate'>> {
  const [{ parseDocument }, { readPolicyFile }] = await Promise.all([
    import('./input/document.ts'),
    import('./policy/policy-file.ts'),
  ]);
  return {
    parse: (text) => parseDocument(text),
    translate(document, warn) {
      if (document === undefined)
        throw new ConfigError('is missing or empty; --policy needs a NannyPolicy file');
      return readPolicyFile(document, namespace, warn);
    },
  };
}

/** The ConfigMap that the configuration is read from through the API, if any. */
export const configMapOf = (flags: Flags): string | undefined =>
  flags.configmap ??
  (flags['run-on-control-plane'] || !flags['config-dir'] ? flags['nanny-config-map-name'] : undefined);

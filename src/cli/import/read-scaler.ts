import { dialectOf, type Readers } from '../../config/dialects.ts';
import type { Flags } from '../../config/flags/flags.ts';
import { type FindConfigMap, type Scaler, ScalerSurroundings } from '../../config/input/installed.ts';
import { PolicySource } from '../../config/source.ts';
import type { Policy } from '../../sizing/policy.ts';
import { parseCommandLine } from '../arguments/command-line.ts';

/** Stands for the namespace of a manifest that names none. */
export const NO_NAMESPACE = 'NAMESPACE';

export interface ReadScaler {
  flags: Flags;
  policy: Policy;
  warnings: string[];
  configMaps: string[];
}

/** The flags and the policy that an installed scaler runs with. Throws a `ConfigError` if they cannot be known. */
export async function readScaler(scaler: Scaler, find: FindConfigMap): Promise<ReadScaler> {
  const surroundings = new ScalerSurroundings(scaler, find);
  const { argv, env } = await surroundings.commandLine();
  const { flags } = await parseCommandLine(argv, env);
  const namespace = flags.namespace ?? scaler.namespace;
  const notes: string[] = [];
  const readers: Readers = {
    file: (path) => surroundings.file(path),
    async configMap(name, defaults) {
      const data = await surroundings.configMap(namespace, name, defaults !== undefined);
      if (!data)
        notes.push(
          `the ConfigMap ${name} was not found, so --default-params is used. If a cluster has that ConfigMap, it may say something else`,
        );
      return data ?? defaults;
    },
  };
  const { policy, error, warnings } = await new PolicySource(
    await dialectOf(flags, namespace ?? NO_NAMESPACE, readers),
  ).reload();
  if (!policy) throw error;
  return { flags, policy, warnings: [...notes, ...warnings], configMaps: [...surroundings.configMapsUsed] };
}

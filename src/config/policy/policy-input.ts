import { policyReader } from '../dialects.ts';
import { mappingAt, nameOfInput, objectsIn, readInput, textOf } from '../input/manifests.ts';
import { MAX_CONFIG_BYTES, TOO_LARGE } from '../input/read-file.ts';
import { ConfigError } from '../problems.ts';
import type { Dialect } from '../source.ts';
import { shortName } from '../values/names.ts';

const IS_MANIFEST = /["']?kind["']?:\s*["']?(ConfigMap|List)\b/;
const IS_POLICY = /["']?kind["']?:\s*["']?NannyPolicy\b/;

/** A policy that is read once: from a file, a pipe or standard input, by itself or inside a ConfigMap's manifest. */
export async function policyInput(
  path: string,
  namespace: string | undefined,
  fallbackNamespace: string,
): Promise<Dialect> {
  try {
    const input = await readInput(path);
    const found = IS_MANIFEST.test(input) ? policyInManifest(input) : { text: input };
    if (Buffer.byteLength(found.text) > MAX_CONFIG_BYTES) throw new ConfigError(TOO_LARGE);
    const origin = nameOfInput(path) + (found.name ? `, ConfigMap ${found.name}` : '');
    return {
      origin,
      read: () => found.text,
      ...(await policyReader(namespace ?? found.namespace ?? fallbackNamespace)),
    };
  } catch (error) {
    throw error instanceof ConfigError ? error.within(nameOfInput(path)) : error;
  }
}

function policyInManifest(input: string): {
  text: string;
  name?: string | undefined;
  namespace?: string | undefined;
} {
  const objects = objectsIn(input);
  // The words may have been in a comment.
  if (objects.length === 1 && objects[0]?.kind === 'NannyPolicy') return { text: input };
  const policies = objects
    .filter(({ kind }) => kind === 'ConfigMap')
    .flatMap((object) => {
      const { name, namespace } = mappingAt(object, 'metadata');
      const texts = Object.values(mappingAt(object, 'data')).flatMap((value) => textOf(value) ?? []);
      return texts
        .filter((text) => IS_POLICY.test(text))
        .map((text) => ({ text, name: textOf(name), namespace: textOf(namespace) }));
    });
  const [policy, ...others] = policies;
  if (!policy) throw new ConfigError('has no ConfigMap that holds a NannyPolicy');
  if (others.length > 0)
    throw new ConfigError(
      `holds several policies, in the ConfigMaps ${policies.map(({ name }) => name).join(', ')}; keep one`,
    );
  return { ...policy, namespace: policy.namespace && shortName.parse(policy.namespace) };
}

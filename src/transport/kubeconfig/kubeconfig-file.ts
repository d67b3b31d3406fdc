import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { CORE_SCHEMA, load, mergeTag, YAMLException } from 'js-yaml';
import * as v from 'valibot';
import { messageOf } from '../../util/errors.ts';
import { isMapping } from '../../util/mapping.ts';
import { clip, decodeText, quote } from '../../util/text.ts';
import { CredentialsError } from '../failure.ts';

const text = v.nullish(v.pipe(v.union([v.string(), v.number()]), v.transform(String)), '');
const texts = v.nullish(v.array(text), []);
const flag = v.nullish(
  v.pipe(
    v.unknown(),
    v.transform((value) => /^(true|yes|on)$/i.test(String(value))),
  ),
  false,
);

const EXEC = v.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: v.nullish(v.array(v.object({ name: text, value: text })), []),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: v.nullish(v.picklist(['', 'Never', 'IfAvailable', 'Always']), ''),
});

const ENTRIES = {
  context: v.object({ cluster: text, user: text, namespace: text }),
  cluster: v.object({
    server: text,
    'certificate-authority': text,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': flag,
    'tls-server-name': text,
    'proxy-url': text,
    extensions: v.nullish(v.array(v.object({ name: text, extension: v.optional(v.unknown()) })), []),
  }),
  user: v.object({
    token: text,
    tokenFile: text,
    'token-file': text,
    username: text,
    password: text,
    'client-certificate': text,
    'client-certificate-data': text,
    'client-key': text,
    'client-key-data': text,
    exec: v.nullish(EXEC),
    'auth-provider': v.nullish(v.looseObject({ name: text })),
    as: text,
    'as-uid': text,
    'as-groups': texts,
    'as-user-extra': v.nullish(v.record(v.string(), texts), {}),
  }),
};

type Kind = keyof typeof ENTRIES;
/** Relative paths in an entry start from `directory`, the folder of the file that defines it. */
export type Entry<K extends Kind> = v.InferOutput<(typeof ENTRIES)[K]> & { directory: string };
export type ExecConfig = v.InferOutput<typeof EXEC>;

/** One or more kubeconfig files. As with kubectl, the first to define a name wins, and only entries that are used are checked. */
export class KubeconfigFiles {
  readonly #paths: string[];
  readonly #files: { directory: string; document: Record<string, unknown> }[];

  constructor(paths: string[]) {
    this.#paths = paths;
    this.#files = paths.map((path) => ({ directory: dirname(resolve(path)), document: readDocument(path) }));
  }

  get currentContext(): string | undefined {
    return this.#files.map(({ document }) => String(document['current-context'] ?? '')).find(Boolean);
  }

  entry<K extends Kind>(kind: K, name: string): Entry<K> {
    const names: string[] = [];
    for (const { directory, document } of this.#files) {
      const list = document[`${kind}s`];
      for (const item of Array.isArray(list) ? list.filter(isMapping) : []) {
        names.push(String(item.name));
        if (String(item.name) !== name) continue;
        const { output, issues } = v.safeParse(ENTRIES[kind], item[kind] ?? {});
        // The issue's own message quotes the value, which may be a secret.
        if (issues)
          throw this.invalid(
            `has a ${kind} ${quote(name)} with a wrong kind of value in ${clip(v.getDotPath(issues[0]) ?? kind, 60)}`,
          );
        return { ...(output as v.InferOutput<(typeof ENTRIES)[K]>), directory };
      }
    }
    throw this.invalid(
      `has no ${kind} named ${quote(name)}; its ${kind}s are ${clip(names.join(', '), 200) || 'none'}`,
    );
  }

  invalid(problem: string): CredentialsError {
    return new CredentialsError(`the kubeconfig ${this.#paths.join(', ')} ${problem}`);
  }
}

function readDocument(path: string): Record<string, unknown> {
  try {
    const source = decodeText(readFileSync(path));
    const isEmpty = !/^\s*[^\s#]/m.test(source);
    const document = isEmpty
      ? {}
      : (load(source, { schema: CORE_SCHEMA.withTags(mergeTag), maxAliases: 1000 }) ?? {});
    if (isMapping(document)) return document;
    throw new Error('it is not a mapping of clusters, users and contexts');
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a token.
    const problem =
      error instanceof YAMLException
        ? `invalid YAML on line ${(error.mark?.line ?? 0) + 1}`
        : messageOf(error);
    throw new CredentialsError(`cannot load the kubeconfig ${path}: ${problem}`);
  }
}

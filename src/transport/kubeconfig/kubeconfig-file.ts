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

/** One or more kubeconfig files. As with kubectl, the first file to define a name wins, and only entries that are used are checked. */
export class KubeconfigFiles {
  readonly #paths: string[];
  readonly #files: { directory: string; document: Record<string, unknown> }[];

  constructor(paths: string[]) {
    this.#paths = paths;
    this.#files = paths.map((path) => ({ directory: dirname(resolve(path)), document: readDocument(path) }));
  }

  /** Empty if no file has one, which is also the name of a context that has none. */
  get currentContext(): string {
    return this.#files.map(({ document }) => String(document['current-context'] ?? '')).find(Boolean) ?? '';
  }

  has(kind: Kind, name: string): boolean {
    return this.#files.some(({ document }) =>
      itemsOf(document[`${kind}s`]).some((item) => nameOf(item) === name),
    );
  }

  entry<K extends Kind>(kind: K, name: string): Entry<K> {
    const names: string[] = [];
    for (const { directory, document } of this.#files) {
      for (const item of itemsOf(document[`${kind}s`])) {
        names.push(nameOf(item));
        if (nameOf(item) !== name) continue;
        const { output, issues } = v.safeParse(ENTRIES[kind], item[kind] ?? {});
        // The issue's own message quotes the value, which may be a secret.
        if (issues)
          throw this.invalid(
            `has a ${kind} ${quote(name)} with a wrong kind of value in ${clip(v.getDotPath(issues[0]) ?? kind, 60)}`,
          );
        return { ...(output as v.InferOutput<(typeof ENTRIES)[K]>), directory };
      }
    }
    if (kind === 'context' && !name)
      throw this.invalid(
        'has no current-context; pass --context, or choose one with `kubectl config use-context`',
      );
    throw this.invalid(
      `has no ${kind} named ${quote(name)}; its ${kind}s are ${clip(names.join(', '), 200) || 'none'}`,
    );
  }

  invalid(problem: string): CredentialsError {
    return new CredentialsError(`the kubeconfig ${this.#paths.join(', ')} ${problem}`);
  }
}

const itemsOf = (list: unknown) => (Array.isArray(list) ? list.filter(isMapping) : []);
const nameOf = ({ name }: Record<string, unknown>) => String(name ?? '');

/** From the first line of content to the next line that begins or ends a document. kubectl reads no further. */
function firstDocument(source: string): string {
  const start = source.search(/^(?!%|---\s*(#|$))[ \t]*[^\s#]/m);
  if (start < 0) return '{}';
  const end = source.slice(start + 1).search(/\n(---|\.\.\.)(\s|$)/);
  return end < 0 ? source : source.slice(0, start + end + 2);
}

/** kubectl refuses these even in entries that are not used, since nobody can tell which of the two is meant. */
function refuseRepeatedNames(parent: Record<string, unknown>, kinds: readonly string[]): void {
  for (const kind of kinds) {
    const names = new Set<string>();
    for (const item of itemsOf(parent[`${kind}s`])) {
      if (names.has(nameOf(item)))
        throw new Error(`it has two ${kind}s named ${quote(nameOf(item))}; remove or rename one`);
      names.add(nameOf(item));
      const entry = item[kind];
      if (kind !== 'extension' && isMapping(entry)) refuseRepeatedNames(entry, ['extension']);
    }
  }
}

function readDocument(path: string): Record<string, unknown> {
  try {
    const source = firstDocument(decodeText(readFileSync(path)));
    // With `json`, the later of two equal keys wins.
    const document =
      load(source, { schema: CORE_SCHEMA.withTags(mergeTag), maxAliases: 1000, json: true }) ?? {};
    if (!isMapping(document)) throw new Error('it is not a mapping of clusters, users and contexts');
    refuseRepeatedNames(document, ['cluster', 'user', 'context', 'extension']);
    return document;
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a token.
    const problem =
      error instanceof YAMLException
        ? `invalid YAML on line ${(error.mark?.line ?? 0) + 1}`
        : messageOf(error);
    throw new CredentialsError(`cannot load the kubeconfig ${path}: ${problem}`);
  }
}

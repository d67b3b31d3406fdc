import type {
  V1APIResourceList,
  V1SelfSubjectAccessReview,
  V1SelfSubjectReview,
  VersionInfo,
} from '@kubernetes/client-node';
import { badBody, jsonReader } from '../../transport/body.ts';
import type { Api } from './api.ts';
import type { ApiCall } from './calls.ts';

const review = <T>(api: Api, group: string, kind: string, spec?: object) =>
  api.object<T>(
    { verb: 'create', type: { group, kind, plural: `${kind.toLowerCase()}s` } },
    { body: { spec } },
  );

const readJson = <T>(api: Api, url: string) =>
  api.read({ verb: 'get', url }, {}, () => jsonReader((value) => value as T | null));

export async function isAllowed(api: Api, call: ApiCall): Promise<boolean> {
  const spec =
    'url' in call
      ? { nonResourceAttributes: { verb: call.verb, path: call.url } }
      : {
          resourceAttributes: {
            ...call,
            type: undefined,
            answerKind: undefined,
            group: call.type.group,
            resource: call.type.plural,
          },
        };
  const answer = await review<V1SelfSubjectAccessReview>(
    api,
    'authorization.k8s.io',
    'SelfSubjectAccessReview',
    spec,
  );
  return answer.status?.allowed === true;
}

/** Servers before 1.28 cannot say, and answer 404. */
export async function readUsername(api: Api): Promise<string | undefined> {
  const answer = await review<V1SelfSubjectReview>(api, 'authentication.k8s.io', 'SelfSubjectReview');
  return answer.status?.userInfo?.username;
}

export async function readServerVersion(api: Api): Promise<string> {
  const version = (await readJson<VersionInfo>(api, '/version'))?.gitVersion;
  if (!version) throw badBody('is not from an API server');
  return version;
}

export async function servesPodResize(api: Api): Promise<boolean> {
  const list = await readJson<V1APIResourceList>(api, '/api/v1');
  return list?.resources?.some(({ name }) => name === 'pods/resize') ?? false;
}

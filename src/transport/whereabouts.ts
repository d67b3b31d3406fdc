import type { Impersonation } from './impersonation.ts';

/** All that says where the cluster is, and who to be in it. */
export interface Whereabouts {
  kubeconfig: string | undefined;
  context: string | undefined;
  impersonate: Impersonation;
  serviceAccountDir: string;
  env: NodeJS.ProcessEnv;
}

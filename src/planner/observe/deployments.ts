// Tells a deployment, which resets the values once, from a controller, which resets them whenever they differ.
import { MINUTE_MS } from '../../util/time.ts';
import type { Writer } from '../model/observation.ts';

/** A controller reverts within seconds. A nanny that cannot see when that was notices it a poll later. */
const CONTROLLER_REVERTS_WITHIN_MS = 15_000;

/** With the poll that follows, the wait for missing replicas stays under a minute. */
export const LONGEST_WAIT_FOR_REPLICAS_MS = 0.75 * MINUTE_MS;

/** These run only when a person or a pipeline starts them. */
const DEPLOYMENT_TOOL = /^(helm$|terraform|opentofu|pulumi)/i;

export const isAutoscaler = (writer: Writer | undefined): boolean =>
  writer?.manager === 'kube-controller-manager';

/**
 * `stoodMs` is how long the nanny's write had stood. Missing replicas are an outage and cost no restart to put back,
 * so there one sign of a deployment is enough. kubectl is no sign elsewhere, since addon-manager runs it in a loop.
 */
export function isDeployment(writer: Writer | undefined, stoodMs: number, lacksReplicas: boolean): boolean {
  const { manager = '' } = writer ?? {};
  const [isTool, cameLate] = [DEPLOYMENT_TOOL.test(manager), stoodMs > CONTROLLER_REVERTS_WITHIN_MS];
  if (!lacksReplicas) return isTool && cameLate;
  return !isAutoscaler(writer) && (isTool || cameLate || manager.startsWith('kubectl'));
}

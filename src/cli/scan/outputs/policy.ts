import { formatPolicy, type ListedTarget } from '../../../config/policy/policy-text.ts';
import { KNOWN_KINDS } from '../../../kube/custom/known-kinds.ts';
import { maxFor } from '../../../learning/size.ts';
import { HEADROOM, MARGIN } from '../../../learning/tuning.ts';
import { MANY_TARGETS } from '../../../reconcile/workload-versions.ts';
import { MAX_TARGETS } from '../../../sizing/policy.ts';
import { formatQuantity, inGrains, ofGrains, type Quantity } from '../../../sizing/quantity.ts';
import { isCustom, workloadId } from '../../../sizing/resources.ts';
import { type ContainerReport, nameOf, RESOURCES, type Resource, type Scan } from '../result.ts';
import { formulaEntryOf } from './words.ts';

function whyLeftOut({
  workload: { ref, isScaler },
  container,
  findings,
  managedBy,
}: ContainerReport): string | undefined {
  if (managedBy) return `${managedBy} manages it`;
  if (isScaler) return 'its workload runs a scaler';
  if (container.runsOnce) return 'it is an init container';
  if (isCustom(ref) && !KNOWN_KINDS[ref.kind]?.resources[container.name]) return 'it needs a resourcesPath';
  return findings.includes('no-data') ? 'there is no data' : undefined;
}

function ruleOf(report: ContainerReport, resource: Resource) {
  const { recommended, neededLimit, formula, request: present = 0n } = report[resource];
  if (!recommended) return undefined;
  const grains = (value: Quantity = 0n) => inGrains(value, resource);
  const spell = (amount: number) => formatQuantity(ofGrains(amount, resource), resource);
  const limit = grains(neededLimit);
  const request = grains(recommended.request) || limit / HEADROOM.wanted;
  // The nanny has not seen this history, and would learn a limit that is below its peaks and kills.
  const isForPeak = limit > (1 + MARGIN.base) * HEADROOM.wanted * request;
  return {
    ...(formula ? formulaEntryOf(formula, resource) : { base: spell(request) }),
    max: spell(maxFor(Math.max(request, limit / HEADROOM.wanted, grains(present) / HEADROOM.wanted))),
    learn: 'both',
    limit: resource === 'cpu' ? 'keep' : isForPeak ? { base: spell(limit) } : 'learn',
  };
}

export function asPolicy({ containers }: Scan, { asValues }: { asValues: boolean }): string {
  const kept = containers.filter((report) => !whyLeftOut(report));
  const targets = [...Map.groupBy(kept, ({ workload }) => workload)].map(
    ([{ ref }, reports]): ListedTarget => {
      const rulesOf = (report: ContainerReport) =>
        Object.fromEntries(
          RESOURCES.map((resource) => [resource, ruleOf(report, resource)]).filter(([, rule]) => rule),
        );
      const entry = {
        workload: reports.map(nameOf)[0],
        namespace: ref.namespace,
        containers: Object.fromEntries(reports.map((report) => [report.container.name, rulesOf(report)])),
      };
      return { id: workloadId(ref), comments: [], entry };
    },
  );
  const comments = [
    'It only observes. When `kubectl get sizings -A` shows sizes that you trust, take observe away.',
    'A memory limit that is learnt apart from the request makes a pod Burstable.',
    ...containers.flatMap((report) => {
      const why = whyLeftOut(report);
      return why
        ? `${report.container.name} of ${workloadId(report.workload.ref)} is left out, because ${why}.`
        : [];
    }),
    ...(targets.length > MAX_TARGETS
      ? [`Only the ${MAX_TARGETS} most urgent workloads are here. Scan the others by namespace.`]
      : []),
  ];
  const settings = {
    ...(asValues && targets.length >= MANY_TARGETS && { rbac: { watchWorkloads: true } }),
    maxConcurrentRollouts: 1,
    defaults: { observe: true, threshold: 10 },
  };
  return formatPolicy(targets.slice(0, MAX_TARGETS), { asValues, comments, settings });
}

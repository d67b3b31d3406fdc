import { formatQuantity, type Quantity } from '../../../sizing/quantity.ts';
import { formatJson } from '../../../util/text.ts';
import {
  type ContainerReport,
  nameOf,
  type Resource,
  type Scan,
  type Totals,
  totalsByNamespace,
  totalsOf,
} from '../result.ts';
import { figuresOf, formulaEntryOf, notesOf } from './words.ts';

const share = (value: number) => Number(value.toFixed(4));

function resourceOf(report: ContainerReport, resource: Resource) {
  const { request, limit, usual, peak, recommended, formula, limitRunsOutAt, inHistory } = report[resource];
  const spell = (value: Quantity | undefined) =>
    value === undefined ? null : formatQuantity(value, resource);
  return {
    request: spell(request),
    limit: spell(limit),
    usual: spell(usual),
    peak: spell(peak),
    recommended: recommended
      ? { request: spell(recommended.request), limit: spell(recommended.limit) }
      : null,
    formula: formula ? formulaEntryOf(formula, resource) : null,
    limitRunsOutAt: limitRunsOutAt ?? null,
    inHistory: inHistory
      ? {
          aboveRequest: share(inHistory.aboveRequest),
          aboveLimit: share(inHistory.aboveLimit),
          slack: share(inHistory.slack),
        }
      : null,
  };
}

export const containerOf = (report: ContainerReport) => ({
  namespace: report.workload.ref.namespace,
  workload: nameOf(report),
  container: report.container.name,
  pods: report.container.pods,
  findings: report.findings,
  notes: notesOf(report),
  hours: report.hours,
  memory: resourceOf(report, 'memory'),
  cpu: resourceOf(report, 'cpu'),
});

function totalsEntryOf(totals: Totals) {
  const [coresToFree, coresToAdd, gibToFree, gibToAdd] = figuresOf(totals);
  return { coresToFree, coresToAdd, gibToFree, gibToAdd };
}

export function asJson(scan: Scan): string {
  const { server, source, containers, unreadable } = scan;
  const namespaces = Object.fromEntries(
    totalsByNamespace(scan).map(([name, own]) => [name, totalsEntryOf(own)]),
  );
  const totals = { ...totalsEntryOf(totalsOf(containers)), namespaces };
  return formatJson({ server, source, containers: containers.map(containerOf), totals, unreadable });
}

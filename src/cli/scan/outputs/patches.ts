import type { Change } from '../../../sizing/resources.ts';
import { formatPatches, type Patched } from '../../patches.ts';
import { type ContainerReport, RESOURCES, type Scan } from '../result.ts';

function changesOf(report: ContainerReport): Change[] {
  const { name: container } = report.container;
  return RESOURCES.flatMap((resource) => {
    const { request, limit, recommended } = report[resource];
    const changes = [
      { container, resource, field: 'requests', from: request, to: recommended?.request },
      { container, resource, field: 'limits', from: limit, to: recommended?.limit },
    ] as const;
    // A request that came of the limit must be written out when the limit moves.
    return changes.some(({ from, to }) => to !== undefined && to !== from)
      ? changes.filter(({ to }) => to !== undefined)
      : [];
  });
}

/** Only for the containers that have a finding, and that nothing else manages. */
export function asPatches({ containers }: Scan): string {
  const due = containers.filter(({ findings, managedBy }) => findings.length > 0 && !managedBy);
  const patches = [...Map.groupBy(due, ({ workload }) => workload)].map(
    ([{ ref, type }, reports]): Patched => ({
      ref,
      type,
      containers: new Map(reports.map(({ container }) => [container.name, container.list])),
      changes: reports.flatMap(changesOf),
    }),
  );
  return formatPatches(patches);
}

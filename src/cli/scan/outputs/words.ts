// What the table and the page both say.

import { PER_UNIT_KEYS } from '../../../config/policy/policy-file.ts';
import { asNumber, formatRoughly, grainOf, type Quantity } from '../../../sizing/quantity.ts';
import { countOf } from '../../../util/text.ts';
import {
  type ContainerReport,
  isAtRisk,
  RESOURCES,
  type Resource,
  type ResourceReport,
  type Scan,
  type Totals,
} from '../result.ts';

export const roughly = (value: Quantity | undefined, resource: Resource): string =>
  value === undefined ? '-' : formatRoughly(asNumber(value), resource);

/** `256Mi -> 1Gi`, or the present value alone if that is to stay. */
export function describeMove(report: ResourceReport, field: 'request' | 'limit', resource: Resource): string {
  const [from, to] = [report[field], (report.recommended ?? report)[field]].map((value) =>
    roughly(value, resource),
  );
  return from === to ? `${from}` : `${from === '-' ? 'none' : from} -> ${to}`;
}

/** The keys of a formula, as a policy has them. */
export function formulaEntryOf(
  { base, perUnit, unit }: NonNullable<ResourceReport['formula']>,
  resource: Resource,
) {
  return resource === 'cpu'
    ? { base: `${Math.ceil(base)}m`, [PER_UNIT_KEYS[unit]]: `${Math.ceil(1000 * perUnit) / 1000}m` }
    : { base: `${Math.ceil(base)}Mi`, [PER_UNIT_KEYS[unit]]: `${Math.ceil(1024 * perUnit)}Ki` };
}

export function notesOf(report: ContainerReport): string[] {
  const growth = RESOURCES.flatMap((resource) => {
    const { formula, limitRunsOutAt } = report[resource];
    if (!formula) return [];
    const [base, each] = [formula.base, formula.perUnit].map((grains) =>
      formatRoughly(grains * asNumber(grainOf(resource)), resource),
    );
    const unit = formula.unit.slice(0, -1);
    const end =
      limitRunsOutAt === undefined
        ? ''
        : `, and its present limit runs out at ${countOf(limitRunsOutAt, unit)}`;
    return `its ${resource} is ${base} plus ${each} a ${unit}${end}`;
  });
  return [...growth, ...report.notes, ...(report.managedBy ? [`${report.managedBy} manages it`] : [])];
}

export const TOTALS_HEADINGS = ['Cores to free', 'Cores to add', 'GiB to free', 'GiB to add'];

export const figuresOf = ({ cpu, memory }: Totals): number[] =>
  [cpu.free, cpu.add, memory.free / 2 ** 30, memory.add / 2 ** 30].map((figure) => Number(figure.toFixed(2)));

export function summaryOf({ containers }: Scan): string {
  const having = (finding: string) =>
    containers.filter(({ findings }) => findings.some((one) => one === finding)).length;
  return `${countOf(containers.length, 'container')}: ${containers.filter(isAtRisk).length} at risk, ${having('oversized')} oversized, ${having('no-data')} with no data`;
}

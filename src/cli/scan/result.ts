// What a scan has found. Each output is a formatter of this.
import type { Line } from '../../learning/line.ts';
import type { Unit } from '../../sizing/policy.ts';
import { asNumber, type Quantity } from '../../sizing/quantity.ts';
import type { ScannedContainer, ScannedWorkload } from './inventory.ts';

/** The most urgent first. */
export const FINDINGS = [
  'oom-killed',
  'near-limit',
  'undersized',
  'no-request',
  'oversized',
  'no-data',
] as const;
export type Finding = (typeof FINDINGS)[number];

const RISKS: readonly Finding[] = ['oom-killed', 'near-limit', 'undersized', 'no-request'];

export const RESOURCES = ['memory', 'cpu'] as const;
export type Resource = (typeof RESOURCES)[number];

export interface Amounts {
  request: Quantity | undefined;
  limit: Quantity | undefined;
}

export interface ResourceReport extends Amounts {
  usual: Quantity | undefined;
  peak: Quantity | undefined;
  /** Absent where there is no data. */
  recommended: Amounts | undefined;
  /** The limit that covers its peaks and kills, whether or not the present one is to stay. */
  neededLimit: Quantity;
  /** The request by the count, in MiB or millicores, where use follows that. */
  formula: (Line & { unit: Unit }) | undefined;
  /** The count at which the peak will reach the present limit. */
  limitRunsOutAt: number | undefined;
  /** What the recommended size would have done in the history: shares of it above the request and above the limit, and left unused. */
  inHistory: { aboveRequest: number; aboveLimit: number; slack: number } | undefined;
  /** The highest use in each slice of the history, in bytes or cores, for a picture. */
  outline: readonly (number | undefined)[];
}

export interface ContainerReport extends Record<Resource, ResourceReport> {
  workload: ScannedWorkload;
  container: ScannedContainer;
  findings: Finding[];
  notes: string[];
  /** How many hours of samples it rests on. */
  hours: number;
  /** The nanny or other scaler that manages it already. */
  managedBy?: string | undefined;
}

export type Totals = Record<Resource, { free: number; add: number }>;

export interface Scan {
  server: string;
  /** Completes "The history is from ...". */
  source: string;
  /** Risk first, and then waste. */
  containers: ContainerReport[];
  unreadable: { namespace: string; problem: string }[];
}

export const isAtRisk = ({ findings }: ContainerReport): boolean =>
  findings.some((one) => RISKS.includes(one));

/** In bytes or cores, over all pods. It is negative where the request is to grow. */
function saving(report: ContainerReport, resource: Resource): number {
  const { container } = report;
  const { request = 0n, recommended } = report[resource];
  return container.runsOnce ? 0 : container.pods * asNumber(request - (recommended?.request ?? request));
}

export function totalsOf(containers: readonly ContainerReport[]): Totals {
  const sum = (resource: Resource, sign: number) =>
    containers.reduce((total, one) => total + Math.max(0, sign * saving(one, resource)), 0);
  const of = (resource: Resource) => ({ free: sum(resource, 1), add: sum(resource, -1) });
  return { memory: of('memory'), cpu: of('cpu') };
}

export const totalsByNamespace = ({ containers }: Scan): [string, Totals][] =>
  [...Map.groupBy(containers, ({ workload }) => workload.ref.namespace)]
    .map(([namespace, own]): [string, Totals] => [namespace, totalsOf(own)])
    .sort(([a], [b]) => a.localeCompare(b));

/** A general-purpose node has about this much memory for each core, so the two kinds of waste are weighed by it. */
const BYTES_A_CORE = 4 * 2 ** 30;

export const wasteOf = (report: ContainerReport): number =>
  Math.max(0, saving(report, 'memory')) + BYTES_A_CORE * Math.max(0, saving(report, 'cpu'));

export const urgencyOf = ({ findings: [first] }: ContainerReport): number =>
  first ? FINDINGS.indexOf(first) : FINDINGS.indexOf('no-data') - 0.5;

export const nameOf = ({ workload: { ref } }: ContainerReport): string =>
  `${ref.kind.toLowerCase()}/${ref.name}`;

export const inOrder = (containers: readonly ContainerReport[]): ContainerReport[] =>
  containers.toSorted(
    (a, b) => urgencyOf(a) - urgencyOf(b) || wasteOf(b) - wasteOf(a) || nameOf(a).localeCompare(nameOf(b)),
  );

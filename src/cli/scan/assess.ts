// Judges one container by its past. The sizes are those of the learning library, so a nanny would choose the same.
import { demandOf } from '../../learning/demand.ts';
import { resume } from '../../learning/evidence.ts';
import { learnFrom, withLoneSample, withPastKill } from '../../learning/history.ts';
import { amountAt, countRange, FLAT, scaled } from '../../learning/line.ts';
import type { Knowledge, Subject } from '../../learning/model.ts';
import { sizeOf } from '../../learning/size.ts';
import { AT_LIMIT, COUNT, EXCESS, HEADROOM, MARGIN } from '../../learning/tuning.ts';
import { formulaKey } from '../../planner/history/fingerprint.ts';
import { asNumber, grainOf, inGrains, larger, ofGrains, type Quantity } from '../../sizing/quantity.ts';
import { slotKey } from '../../sizing/resources.ts';
import type { Row } from '../usage/rows.ts';
import type { ScannedContainer, ScannedWorkload } from './inventory.ts';
import type { Past } from './pasts.ts';
import {
  type Amounts,
  type ContainerReport,
  FINDINGS,
  type Finding,
  type Resource,
  type ResourceReport,
} from './result.ts';

/** kube-prometheus keeps a day of history, and a scan must be of use with that. */
const HOURS_BEFORE_SHRINKING = 12;
/** The share of a memory limit from which one bad day is enough for a kill. */
const NEAR_LIMIT = 0.85;
/** In MiB and millicores: the least request to recommend, and the least difference that is worth a restart. */
const LEAST = { memory: { request: 16, change: 16 }, cpu: { request: 10, change: 25 } };
const OUTLINE_SLICES = 120;

export interface Case {
  workload: ScannedWorkload;
  container: ScannedContainer;
  past: Past;
  span: { from: number; to: number };
}

export function assess(given: Case): ContainerReport {
  const { workload, container, past, span } = given;
  const learntKill = workload.history.learnt.get(
    formulaKey({ container: container.name, resource: 'memory' }),
  )?.kill;
  const wasKilled =
    ('rows' in past && past.rows.some(({ killedAt }) => killedAt !== undefined)) ||
    [...container.kills, learntKill].some((kill) => kill && kill.at >= span.from);
  const [memory, cpu] = [judge(given, 'memory', wasKilled), judge(given, 'cpu', false)];
  const found = new Set<Finding | false>([...memory.findings, ...cpu.findings, wasKilled && 'oom-killed']);
  if (!memory.report.recommended && !cpu.report.recommended) found.add('no-data');

  const notes = workload.autoscalers.map(({ name }) => `the HorizontalPodAutoscaler ${name} scales it`);
  if (memory.leaks) notes.push('its memory keeps climbing while the cluster does not grow, as a leak does');
  if (
    'rows' in past &&
    past.rows.length > 0 &&
    !past.rows.some(({ isStart }) => isStart) &&
    found.has('oversized')
  )
    notes.push('its history has no start, which may need more memory');
  const findings = FINDINGS.filter((one) => found.has(one));
  return {
    workload,
    container,
    findings,
    notes,
    hours: memory.hours,
    memory: memory.report,
    cpu: cpu.report,
  };
}

function judge(given: Case, resource: Resource, wasKilled: boolean) {
  const { workload, container, past } = given;
  const statedIn = (field: 'requests' | 'limits') =>
    workload.resources.get(slotKey({ container: container.name, field, resource }));
  // A limit is the request too, unless there is one.
  const present = { request: statedIn('requests') ?? statedIn('limits'), limit: statedIn('limits') };
  const { knowledge, subject } = knowledgeOf(given, resource, present);
  const { hours, days } = knowledge.evidence;
  const size = sizeOf(knowledge, subject, { restedMs: 0, lockedForMs: 0 });
  const [request, limit] = [inGrains(present.request ?? 0n, resource), subject.limit];
  const isMeasured = size.peak > 0;
  const uses = 'rows' in past ? past.rows.map((row) => row[resource]) : [];
  const seen = uses.reduce<number>((most, use = 0) => Math.max(most, use), 0) / asNumber(grainOf(resource));
  const peak = seen || size.peak;

  const wanted = Math.max(size.request.enough, LEAST[resource].request);
  const differs = isMeasured && Math.abs(request - wanted) >= LEAST[resource].change;
  const mayShrink =
    hours >= HOURS_BEFORE_SHRINKING &&
    !workload.autoscalers.some(({ resources }) => resources.includes(resource));
  const isOversized = differs && mayShrink && request > EXCESS.times * wanted;
  const isUndersized = differs && request > 0 && size.usual > (1 + MARGIN.base) * request;
  const lacksRequest = request === 0 && (isMeasured || resource === 'memory') && !container.runsOnce;
  const isNearLimit = limit > 0 && peak >= (resource === 'memory' ? NEAR_LIMIT : AT_LIMIT) * limit;

  const requestChanges = isMeasured && (isOversized || isUndersized || lacksRequest);
  const newRequest = requestChanges ? ofGrains(wanted, resource) : present.request;
  const neededLimit = ofGrains(
    resource === 'memory' ? size.limit.enough : isNearLimit ? HEADROOM.wanted * peak : 0,
    resource,
  );
  // A limit costs nothing, so it is lowered only along with its request.
  const keptLimit = resource === 'memory' && isOversized ? 0n : (present.limit ?? 0n);
  const newLimit = requestChanges || isNearLimit || wasKilled ? larger(neededLimit, keptLimit) : keptLimit;
  const recommended =
    isMeasured || neededLimit > 0n
      ? { request: newRequest, limit: newLimit > 0n ? larger(newLimit, newRequest ?? 0n) : undefined }
      : undefined;

  const amount = (grains: number) => (grains > 0 ? ofGrains(grains, resource) : undefined);
  const report: ResourceReport = {
    ...present,
    usual: amount(days.length > 0 ? Math.min(size.usual, peak) : 0),
    peak: amount(peak),
    recommended,
    neededLimit,
    ...growthOf(knowledge, subject),
    inHistory: recommended && inHistory(uses, recommended),
    outline: 'rows' in past ? outlineOf(past.rows, resource) : [],
  };
  const findings = [
    isNearLimit && 'near-limit',
    isUndersized && 'undersized',
    lacksRequest && 'no-request',
    isOversized && 'oversized',
  ] as const;
  return { report, findings, hours, leaks: size.anomaly?.kind === 'leak' };
}

function knowledgeOf({ workload, container, past, span }: Case, resource: Resource, present: Amounts) {
  const stored = workload.history.learnt.get(formulaKey({ container: container.name, resource }));
  const subject: Subject = {
    resource,
    now: span.to,
    count: ('rows' in past ? past.rows.at(-1)?.counts.nodes : stored?.expected.count) ?? 1,
    assumedShape: FLAT,
    limit: inGrains(present.limit ?? 0n, resource),
    formulaLimit: 0,
    limitRule: { kind: resource === 'memory' ? 'learn' : 'unmanaged' },
  };
  const grain = asNumber(grainOf(resource));
  let knowledge: Knowledge;
  if ('rows' in past) {
    const moments = past.rows.map(({ at, counts, [resource]: use, isStart = false, killedAt }) => ({
      at,
      count: counts.nodes ?? 1,
      amount: use === undefined ? undefined : use / grain,
      isStart,
      killedAt: killedAt !== undefined && resource === 'memory' ? killedAt / grain : undefined,
    }));
    knowledge = learnFrom(moments, subject);
  } else {
    const amounts = past.samples
      .filter((one) => one.resource === resource)
      .map(({ amount }) => inGrains(amount, resource));
    knowledge = resume(stored, stored?.unit ?? 'nodes', subject);
    if (amounts.length > 0)
      knowledge = withLoneSample(
        knowledge,
        subject,
        amounts.reduce((a, b) => Math.max(a, b)),
      );
  }
  for (const { at, limit = 0n } of resource === 'memory' ? container.kills : [])
    if (at >= span.from) knowledge = withPastKill(knowledge, subject, at, inGrains(limit, resource));
  return { knowledge, subject };
}

/** Only where the use has clearly followed the count. */
function growthOf(
  { evidence }: Knowledge,
  subject: Subject,
): Pick<ResourceReport, 'formula' | 'limitRunsOutAt'> {
  const { usual, peak, margins } = demandOf(evidence, subject);
  const [, highest] = countRange(evidence.days.flatMap(({ peaks }) => peaks));
  const follows = evidence.shape && amountAt(usual, highest) > COUNT.near * amountAt(usual, highest / 2);
  if (!follows) return { formula: undefined, limitRunsOutAt: undefined };
  const margin = subject.resource === 'memory' ? margins.usual.wanted : 1 + MARGIN.base;
  return {
    formula: { ...scaled(usual, margin), unit: evidence.unit },
    limitRunsOutAt:
      subject.limit > 0 ? Math.max(0, Math.ceil((subject.limit - peak.base) / peak.perUnit)) : undefined,
  };
}

function inHistory(all: readonly (number | undefined)[], size: Amounts): ResourceReport['inHistory'] {
  const uses = all.filter((use) => use !== undefined);
  if (uses.length === 0 || !size.request) return undefined;
  const shareAbove = (value: Quantity | undefined) => {
    const most = value === undefined ? Number.POSITIVE_INFINITY : asNumber(value);
    return uses.filter((use) => use > most).length / uses.length;
  };
  const request = asNumber(size.request);
  const used = uses.reduce((sum, use) => sum + Math.min(use, request), 0) / uses.length;
  return {
    aboveRequest: shareAbove(size.request),
    aboveLimit: shareAbove(size.limit),
    slack: 1 - used / request,
  };
}

/** It spans the container's own history, which may be far shorter than what was asked for. */
function outlineOf(rows: readonly Row[], resource: Resource): (number | undefined)[] {
  const [first, last] = [rows[0]?.at ?? 0, rows.at(-1)?.at ?? 0];
  const outline: (number | undefined)[] = Array.from({ length: Math.min(OUTLINE_SLICES, rows.length) });
  for (const { at, [resource]: use } of rows) {
    const slice = Math.floor(((at - first) / (last - first + 1)) * outline.length);
    if (use !== undefined) outline[slice] = Math.max(outline[slice] ?? 0, use);
  }
  return outline;
}

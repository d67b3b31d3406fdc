import type { WorkloadRef } from '../sizing/resources.ts';
import { printable } from '../util/text.ts';
import { type Api, FIELD_MANAGER } from './api/api.ts';
import { EVENTS } from './api/calls.ts';

export interface WorkloadEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

const MAX_MESSAGE_LENGTH = 1024;

export async function createEvent(
  api: Api,
  ref: WorkloadRef,
  uid: string,
  event: WorkloadEvent,
): Promise<void> {
  const now = new Date().toISOString();
  const { group, version = 'v1', kind } = api.typeOf(ref.kind);
  const body = {
    ...event,
    message: printable(event.message).slice(0, MAX_MESSAGE_LENGTH),
    // A generated name may not follow a dot or a dash with another.
    metadata: { generateName: `${ref.name.slice(0, 50).replace(/[.-]+$/, '')}-` },
    involvedObject: { ...ref, apiVersion: group ? `${group}/${version}` : version, kind, uid },
    source: { component: FIELD_MANAGER },
    reportingComponent: FIELD_MANAGER,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await api.object({ verb: 'create', type: EVENTS, namespace: ref.namespace }, { body });
}

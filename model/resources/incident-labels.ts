// An incident's labels, with which kubectl and gpuwarden find a few among many thousands.
import { gpuName } from '../gpu-uuid.ts';
import type { IncidentQuery } from '../incidents.ts';
import { DAY, isoTime } from '../time.ts';
import { NODE_ANNOTATION } from './gpu.ts';
import { INCIDENT_LIFE_MS, type IncidentSpec } from './incident.ts';

/** The day in UTC. An open incident has no such label. */
export const ENDED_LABEL = 'gpuwarden.dev/ended';
export const OPEN_INCIDENTS = `!${ENDED_LABEL}`;
const NODE_LABEL = NODE_ANNOTATION;
const GPU_PREFIX = 'gpu.gpuwarden.dev/';
const NAMESPACE_PREFIX = 'namespace.gpuwarden.dev/';

const LABEL_VALUE = /^[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?$/i;

/** A node's name can be longer than a label's value. */
const nodeValue = (node: string) => node.slice(0, 63).replace(/[.-]+$/, '');
const dayOf = (time: number) => isoTime(time).slice(0, 10);

export function labelsOf(incident: IncidentSpec): Record<string, string> {
  const { node, endedAt, pods, outages } = incident;
  const uuids = [incident, ...outages].flatMap(({ uuid }) => uuid ?? []);
  return {
    [NODE_LABEL]: nodeValue(node),
    ...Object.fromEntries(uuids.map((uuid) => [GPU_PREFIX + gpuName(uuid), ''])),
    ...(endedAt && { [ENDED_LABEL]: dayOf(Date.parse(endedAt)) }),
    ...Object.fromEntries(pods.map(({ namespace }) => [NAMESPACE_PREFIX + namespace, ''])),
  };
}

function daysBetween(first: number, last: number): string[] {
  const count = Math.floor(last / DAY) - Math.floor(first / DAY) + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, day) => dayOf(first + day * DAY));
}

/** Selects all that match the query, and perhaps more. */
export function selectorFor(query: IncidentQuery, now: number): string {
  const { since = 0, uuid = '', node = '', namespace = '' } = query;
  // `notin` also selects the open ones, which lack the label.
  const earlier = daysBetween(now - INCIDENT_LIFE_MS - DAY, Math.min(since, now) - DAY);
  return [
    earlier.length > 0 && `${ENDED_LABEL} notin (${earlier.join()})`,
    LABEL_VALUE.test(nodeValue(node)) && `${NODE_LABEL}=${nodeValue(node)}`,
    LABEL_VALUE.test(uuid) && GPU_PREFIX + gpuName(uuid),
    LABEL_VALUE.test(namespace) && NAMESPACE_PREFIX + namespace,
  ]
    .filter(Boolean)
    .join();
}

/** Selects those that did not end on a day that is still kept. */
export function expiredSelector(now: number): string {
  return `${ENDED_LABEL},${ENDED_LABEL} notin (${daysBetween(now - INCIDENT_LIFE_MS, now).join()})`;
}

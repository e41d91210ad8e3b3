import type { Evidence } from '../../model/evidence.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { IncidentSummary } from '../../model/incidents.ts';
import { describeStartupTaint, hasStartupTaint } from '../../model/resources/acceptance.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import type { ExplainedWait } from './pod-waits.ts';
import type { Verdict } from './verdict.ts';

const SHORTEST_PREFIX = 4;

/** What someone asks about, with the objects that belong to it. */
export interface Subject {
  kind: 'gpu' | 'node' | 'pod' | 'workload' | 'incident' | 'resource' | 'request';
  name: string;
  verdict?: Verdict;
  remarks: string[];
  /** Newest first. */
  incidents?: IncidentSummary[];
  /** From the Gpu, for an eviction that no incident has. */
  keptEvidence?: Evidence;
  waits?: ExplainedWait[];
  gpus: Gpu[];
  nodes: string[];
  resources: ComposableResource[];
}

type Finder = (name: string, state: FleetState) => Subject[];

const FINDERS: Partial<Record<Subject['kind'], Finder>> = {
  node: findNode,
  resource: findResource,
  request: findRequest,
  gpu: findGpus,
};

const KINDS: Record<string, Subject['kind']> = {
  ...{ gpu: 'gpu', node: 'node', pod: 'pod', resource: 'resource', request: 'request' },
  ...{ composableresource: 'resource', composabilityrequest: 'request', gpunode: 'node' },
  ...{ incident: 'incident', gpuincident: 'incident' },
};

/** As with kubectl, `KIND/NAME` says which kind is meant. */
export function splitKind(text: string): { kind?: Subject['kind']; name: string } {
  const [, word = '', name = ''] = /^([a-z]+?)s?(?:\.[a-z.]+)?\/(.+)$/i.exec(text) ?? [];
  return Object.hasOwn(KINDS, word.toLowerCase())
    ? { kind: KINDS[word.toLowerCase()], name }
    : { name: text };
}

/** The GPUs, nodes, resources or requests that a name can mean, of the first kind that has it. */
export function findSubjects(text: string, state: FleetState): Subject[] {
  const { kind, name } = splitKind(text);
  const ofKind = (kind && FINDERS[kind]?.(name, state)) ?? [];
  if (ofKind.length > 0) return ofKind;
  for (const find of Object.values(FINDERS)) {
    const found = find(text, state);
    if (found.length > 0) return found;
  }
  return [];
}

export function resourcesOf(gpus: Gpu[], { resources }: FleetState): ComposableResource[] {
  return resources.filter(({ status }) =>
    gpus.some((gpu) => gpu.status && gpu.status.uuid === status?.device_id),
  );
}

/** By its serial number, or the start of its UUID. */
export function isGpuNamed(text: string, gpu: { uuid?: string; serial?: string }): boolean {
  const digits = text.toLowerCase().replace(/^gpu-/, '');
  const isStart =
    digits.length >= SHORTEST_PREFIX && gpuName(gpu.uuid ?? '').startsWith(`gpu-${digits}`);
  return isStart || gpu.serial?.toLowerCase() === text.toLowerCase();
}

function findGpus(text: string, state: FleetState): Subject[] {
  return state.gpus
    .filter(({ metadata, status }) =>
      isGpuNamed(text, {
        uuid: metadata.name,
        serial: status?.serial ?? status?.evidence?.at(-1)?.readings.serial,
      }),
    )
    .map((gpu) => ({
      kind: 'gpu',
      name: gpu.status?.uuid ?? gpu.metadata.name,
      remarks: [],
      gpus: [gpu],
      nodes: [],
      resources: resourcesOf([gpu], state),
    }));
}

function findNode(name: string, state: FleetState): Subject[] {
  const known = state.gpus.filter(({ status }) => status?.node === name);
  const exists = [...state.nodes, ...state.gpuNodes].some(({ metadata }) => metadata.name === name);
  if (!exists && known.length === 0) return [];
  const gpus = known
    .filter(({ status }) => !status?.retiredAt)
    .sort((a, b) => (a.status?.pciAddress ?? '').localeCompare(b.status?.pciAddress ?? ''));
  const remarks = known.flatMap(({ status }) =>
    status?.retiredAt ? [`${status.uuid} left it at ${status.retiredAt}.`] : [],
  );
  if (gpus.length === 0) remarks.unshift('It has no GPU that gpuwarden knows of.');
  if (hasStartupTaint(state.nodes.find(({ metadata }) => metadata.name === name)))
    remarks.push(describeStartupTaint([name]));
  const resources = state.resources.filter(({ spec }) => spec.target_node === name);
  return [{ kind: 'node', name, remarks, gpus, nodes: [name], resources }];
}

function around(resources: ComposableResource[], state: FleetState) {
  const uuids = resources.map(({ status }) => status?.device_id);
  const gpus = state.gpus.filter(({ status }) => status && uuids.includes(status.uuid));
  return { gpus, resources, nodes: resources.map(({ spec }) => spec.target_node) };
}

function findResource(name: string, state: FleetState): Subject[] {
  const resource = state.resources.find(({ metadata }) => metadata.name === name);
  if (!resource) return [];
  const { spec, status } = resource;
  const remarks = [
    `One ${spec.model} on ${spec.target_node}, in the state ${status?.state || 'New'}.`,
    ...(status?.fault
      ? [`It is being swapped because of ${status.fault.reason}: ${status.fault.message}`]
      : []),
    ...(status?.error && !status.operation ? [status.error] : []),
  ];
  return [{ kind: 'resource', name, remarks, ...around([resource], state) }];
}

function findRequest(name: string, state: FleetState): Subject[] {
  const request = state.requests.find(({ metadata }) => metadata.name === name);
  if (!request) return [];
  const { spec, status } = request;
  const children = state.resources.filter(
    ({ metadata }) => metadata.labels?.[MANAGED_BY_LABEL] === name,
  );
  const remarks = [
    `It asks for ${spec?.resource.size} of ${spec?.resource.model}, and is in the state ${status?.state || 'New'}.`,
    ...(isOnDemand(request)
      ? [
          'gpuwarden made it on demand, and sizes it by the pods that use its GPUs or wait for them.',
        ]
      : []),
    ...(status?.error ? [status.error] : []),
  ];
  return [{ kind: 'request', name, remarks, ...around(children, state) }];
}

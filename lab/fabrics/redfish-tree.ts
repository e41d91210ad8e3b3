// The made-up resources of the simulated Redfish service.
import { createHash } from 'node:crypto';
import { FABRIC_MODEL, healthWord, type FabricPool, type PooledGpu } from './pool.ts';

export const SYSTEMS = '/redfish/v1/Systems';
export const SERVICE = '/redfish/v1/CompositionService';
export const BLOCKS = `${SERVICE}/ResourceBlocks`;
export const SESSIONS = '/redfish/v1/SessionService/Sessions';

export const link = (uri: string) => ({ '@odata.id': uri });

export interface TreeState {
  pool: FabricPool;
  hasActions: boolean;
  composing: Set<PooledGpu>;
  /** GPUs that no machine can reach. */
  inOtherZone: Set<PooledGpu>;
  /** As DMTF's emulator has its blocks: no `ResourceBlockType`, and `Reserved` as a string. */
  malformed: Set<PooledGpu>;
}

/** Every system, block and processor, by URI. */
export function resourcesOf(state: TreeState): Map<string, object> {
  const machines = [...state.pool.machines.keys()];
  return new Map([
    [SERVICE, { ServiceEnabled: true, ResourceBlocks: link(BLOCKS) }],
    ...machines.flatMap((machine) => systemOf(machine, state)),
    ...state.pool.gpus.flatMap((gpu) => blockOf(gpu, state)),
  ]);
}

export function etagOf(resource: object | undefined): string {
  return `W/"${createHash('sha256')
    .update(JSON.stringify(resource ?? {}))
    .digest('hex')
    .slice(0, 8)}"`;
}

export function computeBlockOf(machine: string): string {
  return `${BLOCKS}/cpu-${machine}`;
}

const zone = (name: string) => [link(`${SERVICE}/ResourceZones/${name}`)];

function systemOf(machine: string, { pool, hasActions }: TreeState): [string, object][] {
  const uri = `${SYSTEMS}/${machine}`;
  const blocks = [
    computeBlockOf(machine),
    ...pool.attachedTo(machine).map(({ id }) => `${BLOCKS}/${id}`),
  ];
  const actions = ['AddResourceBlock', 'RemoveResourceBlock'].map(
    (name) =>
      [`#ComputerSystem.${name}`, { target: `${uri}/Actions/ComputerSystem.${name}` }] as const,
  );
  const system = {
    Id: machine,
    Name: 'Composed system',
    UUID: machine,
    PowerState: pool.poweredOff.has(machine) ? 'Off' : 'On',
    Links: { ResourceBlocks: blocks.map(link) },
    Actions: hasActions ? Object.fromEntries(actions) : {},
  };
  const computeBlock = {
    ResourceBlockType: ['Compute'],
    CompositionStatus: { CompositionState: 'Composed' },
    Links: { ComputerSystems: [link(uri)], Zones: zone('1') },
  };
  return [
    [uri, system],
    [computeBlockOf(machine), computeBlock],
  ];
}

function blockOf(
  gpu: PooledGpu,
  { composing, inOtherZone, malformed }: TreeState,
): [string, object][] {
  const uri = `${BLOCKS}/${gpu.id}`;
  const settled = gpu.machine ? 'Composed' : 'Unused';
  const block = {
    ResourceBlockType: malformed.has(gpu) ? undefined : ['Processor'],
    Status: { State: 'Enabled', Health: 'OK' },
    CompositionStatus: {
      CompositionState: composing.has(gpu) ? 'Composing' : settled,
      Reserved: malformed.has(gpu) ? 'false' : false,
    },
    Processors: [link(`${uri}/Processors/1`)],
    Links: {
      ComputerSystems: gpu.machine ? [link(`${SYSTEMS}/${gpu.machine}`)] : [],
      Zones: zone(inOtherZone.has(gpu) ? '2' : '1'),
    },
  };
  // Its UUID is not NVIDIA's, as the standard allows.
  const processor = {
    ProcessorType: 'GPU',
    Model: FABRIC_MODEL,
    UUID: gpu.id,
    Status: { State: 'Enabled', Health: healthWord(gpu) },
  };
  return [
    [uri, block],
    [`${uri}/Processors/1`, processor],
  ];
}

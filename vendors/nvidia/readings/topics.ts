// nvidia-smi's fields, turned into readings. Every format of its output first becomes an `SmiRow`.
import type { GpuTopic, ReadGpu, ToolReadings } from '../../../model/readings.ts';
import type { SmiRow } from '../smi/row.ts';
import { clocks, slowdowns, slowdownSeconds } from './clocks.ts';
import { memory } from './memory.ts';
import { HEALTH_FIELDS, readErrors } from './read-errors.ts';
import { recovery } from './recovery.ts';
import { serviceRecord } from './service-record.ts';
import { switchFabric } from './switch-fabric.ts';
import type { Topic } from './topic.ts';
import { usage } from './usage.ts';

export const INFOROM_FIELD = 'inforom.checksum_validation';
export const LICENCE_FIELD = 'vgpu.license_status';

const TOPICS: { [Name in keyof ToolReadings]?: Topic<ToolReadings[Name]> } = {
  memory,
  recovery,
  readErrors,
  usage,
  clocks,
  slowdowns,
  slowdownSeconds,
  switchFabric,
  serviceRecord,
  inforom: {
    query: [INFOROM_FIELD],
    read: (row) => ({ isCorrupt: /^invalid$/i.test(row.text(INFOROM_FIELD) ?? '') }),
  },
  licence: {
    report: [LICENCE_FIELD],
    read(row) {
      const status = row.text(LICENCE_FIELD);
      const isLicensed = status === undefined ? undefined : !/^unlicensed/i.test(status);
      return { isLicensed: row.quoted(LICENCE_FIELD, isLicensed) };
    },
  },
  temperature: {
    query: ['temperature.gpu', 'temperature.memory', 'temperature.gpu.tlimit'],
    report: ['temperature.gpu.max_operating', 'temperature.memory.max_operating'],
    section: 'TEMPERATURE',
    read: (row) => ({
      coreCelsius: row.number('temperature.gpu'),
      coreLimitCelsius: row.number('temperature.gpu.max_operating'),
      memoryCelsius: row.number('temperature.memory'),
      memoryLimitCelsius: row.number('temperature.memory.max_operating'),
      headroomCelsius: row.number('temperature.gpu.tlimit'),
    }),
  },
  mig: {
    query: ['mig.mode.current', 'mig.mode.pending'],
    read: (row) => ({
      isEnabled: row.flag('mig.mode.current'),
      isEnabledAfterReset: row.flag('mig.mode.pending'),
    }),
  },
  pcieWidth: {
    query: ['pcie.link.width.current'],
    // A GPU that answers has a link, so 0 is a hypervisor that hides it.
    read: (row) => ({ lanes: row.number('pcie.link.width.current') || undefined }),
  },
  pcieSpeed: {
    query: ['pcie.link.gen.current'],
    read: (row) => ({ generation: row.number('pcie.link.gen.current') }),
  },
  pcieReplays: {
    report: ['pcie.replays'],
    read: (row) => ({ count: row.number('pcie.replays') }),
  },
  driver: {
    query: ['driver_version', 'kmd_version', 'persistence_mode', 'index'],
    read: (row) => ({
      version: row.text('driver_version') ?? row.text('kmd_version'),
      isPersistent: row.text('persistence_mode') === 'Enabled',
      index: row.number('index'),
    }),
  },
};

/** Those of the needs that nvidia-smi's rows can meet. */
export function topicsFor(needs: GpuTopic[]): [string, Topic<unknown>][] {
  return Object.entries(TOPICS).filter(([name]) => needs.some((need) => need === name));
}

export function readGpu(row: SmiRow, topics: [string, Topic<unknown>][]): ReadGpu {
  const { uuid, pciAddress, model, serial } = row;
  return {
    ...{ uuid, pciAddress, model, serial },
    lostIn: row.fieldSaying(/GPU is lost/i),
    showsHealth: HEALTH_FIELDS.some((field) => row.has(field)),
    readings: Object.fromEntries(topics.map(([name, { read }]) => [name, read(row)])),
  };
}

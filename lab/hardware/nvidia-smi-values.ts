// What the simulated nvidia-smi reads of a GPU.
import type { BoundGpu, HostTree } from './host-tree.ts';

export interface Reply {
  exitCode: number;
  output: string;
}

export const COMMON_FIELDS: Record<string, string> = {
  'fan.speed': '[N/A]',
  vbios_version: '96.00.74.00.01',
  'ecc.errors.corrected.aggregate.total': '0',
  'ecc.errors.uncorrected.aggregate.total': '0',
  persistence_mode: 'Enabled',
  pstate: 'P0',
  'temperature.gpu': '41',
  'power.draw': '69.85',
  'enforced.power.limit': '700.00',
  'clocks.current.sm': '345',
  'clocks.current.memory': '2619',
  'utilization.gpu': '0',
  'utilization.memory': '0',
  'memory.free': '81080',
  'memory.used': '0',
  'memory.total': '81559',
  'ecc.errors.corrected.volatile.total': '0',
  'ecc.errors.uncorrected.volatile.total': '0',
  'retired_pages.pending': '[N/A]',
  'clocks_throttle_reasons.active': '0x0000000000000001',
  'pcie.link.gen.current': '5',
  'pcie.link.width.current': '16',
  'mig.mode.current': 'Disabled',
  'mig.mode.pending': 'Disabled',
};

export const NEWER_FIELDS: Record<string, string> = {
  gpu_recovery_action: 'None',
  'inforom.checksum_validation': 'valid',
  'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded': 'No',
  'remapped_rows.correctable': '0',
  'remapped_rows.uncorrectable': '0',
  'remapped_rows.pending': 'No',
  'remapped_rows.failure': 'No',
  'temperature.gpu.tlimit': '46',
  'utilization.encoder': '0',
  'utilization.decoder': '0',
  'memory.reserved': '479',
  'clocks_event_reasons_counters.sw_power_cap': '0',
  'clocks_event_reasons_counters.sync_boost': '0',
  'clocks_event_reasons_counters.sw_thermal_slowdown': '0',
  'clocks_event_reasons_counters.hw_thermal_slowdown': '0',
  'clocks_event_reasons_counters.hw_power_brake_slowdown': '0',
  'fabric.state': 'N/A',
  'fabric.status': 'N/A',
  'fabric.health.summary': 'N/A',
};

export const ok = (output: string): Reply => ({ exitCode: 0, output });
export const busId = ({ pciAddress }: BoundGpu) => `0000${pciAddress.toUpperCase()}`;

/** Thirteen digits, which stay with the card. */
export function serialOf(uuid: string): string {
  const digits = parseInt(uuid.slice(4, 12), 16) ^ parseInt(uuid.slice(-8), 16);
  return `165${String(digits >>> 0).padStart(10, '0')}`;
}

export function cell(tree: HostTree, gpu: BoundGpu, field: string): string {
  if (field === 'index') return `${tree.bound().findIndex(({ uuid }) => uuid === gpu.uuid)}`;
  const identity: Record<string, string> = {
    uuid: gpu.uuid,
    gpu_uuid: gpu.uuid,
    'pci.bus_id': busId(gpu),
    name: gpu.model,
    serial: serialOf(gpu.uuid),
    kmd_version: '610.43.02',
    driver_version: tree.behaviour.oldDriver ? '470.57.02' : '590.48.01',
  };
  return (
    tree.state(gpu.pciAddress, field) ??
    identity[field] ??
    COMMON_FIELDS[field] ??
    NEWER_FIELDS[field] ??
    '[N/A]'
  );
}

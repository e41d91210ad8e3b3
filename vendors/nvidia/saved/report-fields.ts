// `nvidia-smi -q` and `-q -x` hold what `--query-gpu` does, under names of their own.
import { SmiRow } from '../smi/row.ts';

const UNCORRECTED = 'ecc.errors.uncorrected.volatile';

/** The query's field, then how the text and the XML spell it: as `name`, or as `heading/name`. */
const SPELLINGS: [field: string, ...names: string[]][] = [
  ['name', 'Product Name'],
  ['uuid', 'GPU UUID', 'gpu/uuid'],
  ['gpu_recovery_action', 'GPU Recovery Action'],
  ['reset_status.reset_required', 'Reset Required'],
  ['reset_status.drain_and_reset_recommended', 'Drain and Reset Recommended'],
  ['pstate', 'Performance State'],
  ['fan.speed', 'Fan Speed'],
  ['utilization.gpu', 'Utilization/GPU', 'gpu_util'],
  ['mig.mode.current', 'MIG Mode/Current', 'current_mig'],
  ['mig.mode.pending', 'MIG Mode/Pending', 'pending_mig'],
  ['pcie.link.gen.current', 'PCIe Generation/Current', 'current_link_gen'],
  ['pcie.link.width.current', 'Link Width/Current', 'current_link_width'],
  ['pcie.replays', 'Replays Since Reset', 'replay_counter'],

  ['clocks_event_reasons.hw_slowdown', 'HW Slowdown'],
  ['clocks_event_reasons.hw_thermal_slowdown', 'HW Thermal Slowdown'],
  ['clocks_event_reasons.hw_power_brake_slowdown', 'HW Power Brake Slowdown'],
  ['clocks_event_reasons.sw_thermal_slowdown', 'SW Thermal Slowdown'],
  ['temperature.gpu', 'GPU Current Temp', 'gpu_temp'],
  ['temperature.gpu.tlimit', 'GPU T.Limit Temp', 'GPU Current T.Limit Temp', 'gpu_temp_tlimit'],
  ['temperature.gpu.max_operating', 'GPU Max Operating Temp', 'gpu_temp_max_gpu_threshold'],
  ['temperature.memory', 'Memory Current Temp', 'memory_temp'],
  ['temperature.memory.max_operating', 'Memory Max Operating Temp', 'gpu_temp_max_mem_threshold'],

  [`${UNCORRECTED}.total`, 'Volatile Double Bit/Total'],
  [`${UNCORRECTED}.dram`, 'Volatile/DRAM Uncorrectable'],
  [`${UNCORRECTED}.sram`, 'Volatile/SRAM Uncorrectable'],
  [`${UNCORRECTED}.sram.parity`, 'Volatile/SRAM Uncorrectable Parity'],
  [`${UNCORRECTED}.sram.secded`, 'Volatile/SRAM Uncorrectable SEC-DED'],
  ['ecc.errors.corrected.volatile.total', 'Volatile Single Bit/Total'],
  ['ecc.errors.corrected.volatile.dram', 'Volatile/DRAM Correctable'],
  ['ecc.errors.uncorrected.aggregate.sram.thresholdExceeded', 'SRAM Threshold Exceeded'],
  ['ecc.channel_repair_pending', 'Channel Repair Pending'],
  ['ecc.tpc_repair_pending', 'TPC Repair Pending'],
  ['ecc.unrepairable_memory', 'Unrepairable Memory'],
  ['retired_pages.sbe', 'Single Bit ECC', 'multiple_single_bit_retirement/retired_count'],
  ['retired_pages.dbe', 'Double Bit ECC', 'double_bit_retirement/retired_count'],
  [
    'retired_pages.pending',
    'Pending Page Blacklist',
    'Retired Pages/Pending',
    'pending_blacklist',
    'pending_retirement',
  ],
  // A whole section can be one value, such as N/A.
  ['remapped_rows.pending', 'Remapped Rows/Pending', 'remapped_row_pending', 'Remapped Rows'],
  ['remapped_rows.failure', 'Remapping Failure Occurred', 'remapped_row_failure'],

  ['vgpu.license_status', 'License Status'],
  ['fabric.state', 'Fabric/State'],
  ['fabric.status', 'Fabric/Status'],
  ['fabric.health.summary', 'Health/Summary'],
  ['fabric.health.bandwidth', 'Health/Bandwidth'],
];

const FAULT_IN_PLACE_OF_VALUE = /^(GPU is lost|GPU requires reset)$/i;
const MAX_CELLS = 200;
const SPLITS_ECC_COUNTS = /^(single|double)bit$/;

/** The same for the text's and the XML's spelling, where they use the same words. */
const keyOf = (name: string) =>
  name.toLowerCase().replace(/^clocks_(event|throttle)_reason_|[^a-z0-9/]/g, '');

const FIELDS = new Map(
  SPELLINGS.flatMap(([field, ...names]) => names.map((name) => [keyOf(name), field] as const)),
);

/** One GPU's part of such a report, on its way to becoming a row. */
export class ReportedValues {
  readonly #cells = new Map<string, string>();

  constructor(busId: string) {
    this.#cells.set('pci.bus_id', busId);
  }

  /** `headings` ends with the nearest one. */
  add(headings: string[], name: string, value: string): void {
    const inner = keyOf(headings.at(-1) ?? '');
    const heading = SPLITS_ECC_COUNTS.test(inner) ? keyOf(headings.at(-2) ?? '') + inner : inner;
    const key = keyOf(name);
    const field = FIELDS.get(`${heading}/${key}`) ?? FIELDS.get(key);
    // Counters of time spent slowed down have the names of the flags.
    if (field && !/^\d+ us$/.test(value)) this.#cells.set(field, value);
    else if (FAULT_IN_PLACE_OF_VALUE.test(value) && this.#cells.size < MAX_CELLS)
      this.#cells.set(name, value);
  }

  toRow(): SmiRow {
    return new SmiRow([...this.#cells.keys()], [...this.#cells.values()]);
  }
}

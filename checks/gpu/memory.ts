import type { MemoryReading } from '../../model/readings.ts';
import { finding, gpuCheck, type Found } from '../check.ts';

const FLAGS = [
  ['remapPending', 'RemapPending', 'A row remapping is pending'],
  ['retirementPending', 'RemapPending', 'A page retirement is pending'],
  ['channelRepairPending', 'RemapPending', 'A memory channel repair is pending'],
  ['tpcRepairPending', 'RemapPending', 'A TPC repair is pending'],
  ['unrepairable', 'ServiceRequired', 'Part of the memory cannot be repaired'],
  ['remapFailed', 'RemapFailure', 'A row remapping has failed'],
  [
    'sramThresholdExceeded',
    'SramThresholdExceeded',
    'Uncorrectable SRAM errors have passed the threshold',
  ],
] as const;

const CORRECTED_ERROR_LIMIT = 20_000_000;
/** The driver can retire 64. */
const RETIRED_PAGE_LIMIT = 60;

export const memory = gpuCheck({
  name: 'memory',
  reads:
    'ECC errors since the last reset, row remapping, page retirement, and channel and TPC repairs',
  needs: ['memory'],
  reasons: [
    'UncorrectableEcc',
    'RemapPending',
    'RemapFailure',
    'SramThresholdExceeded',
    'ServiceRequired',
    'MemoryWear',
  ],
  evaluate: ({ memory }) => [...flags(memory), ...uncorrectable(memory), ...wear(memory)],
});

function flags(memory: MemoryReading): Found[] {
  return FLAGS.flatMap(([name, reason, message]) => {
    const flag = memory[name];
    return flag?.value ? [finding(reason, message, `${flag.field}: Yes`)] : [];
  });
}

// The count itself is a metric. Here it would cause a status write for every error.
function uncorrectable({ uncorrected }: MemoryReading): Found[] {
  if (!uncorrected || uncorrected.value <= 0) return [];
  const message = 'Memory has had uncorrectable errors since the last reset';
  return [finding('UncorrectableEcc', message, `${uncorrected.field} is above 0`)];
}

function wear({ retiredPages = 0, corrected = 0 }: MemoryReading): Found[] {
  if (retiredPages >= RETIRED_PAGE_LIMIT)
    return [finding('MemoryWear', `${RETIRED_PAGE_LIMIT} or more memory pages have been retired`)];
  const message = 'Memory has had 20 million or more corrected errors since the last reset';
  return corrected >= CORRECTED_ERROR_LIMIT ? [finding('MemoryWear', message)] : [];
}

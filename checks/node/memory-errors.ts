import { LIMITS } from '../../model/limits.ts';
import type { DimmErrors } from '../../model/memory-and-disks.ts';
import { DAY, SECOND } from '../../model/time.ts';
import { finding, nodeCheck } from '../check.ts';

/** For one DIMM. A few corrected errors are what ECC is for. */
export const CORRECTED_PER_DAY = 100;

const placeOf = (label?: string) => (label ? `DIMM ${label}` : "The server's memory");
export const describeUncorrected = (label?: string) => `${placeOf(label)} had an uncorrected error`;
export const describeCorrected = (label?: string) =>
  `${placeOf(label)} had ${CORRECTED_PER_DAY} or more corrected errors in a day`;

/** A total of unknown age shows no rate. */
function dailyAverage({ corrected, countedForSeconds = Infinity }: DimmErrors): number {
  return corrected / Math.max((countedForSeconds * SECOND) / DAY, 1);
}

export const memoryErrors = nodeCheck({
  name: 'memory-errors',
  reads: "EDAC's counts of errors in the server's memory, for each DIMM",
  needs: ['dimms'],
  reasons: ['UncorrectedMemoryError', 'CorrectedMemoryErrors'],
  counters: ({ dimms }) =>
    Object.fromEntries(dimms.map(({ label = '', corrected }) => [label, corrected])),
  counterWindowMs: DAY,
  evaluate({ dimms }, { growth, settings }) {
    const isSingleLook = !settings.errorWindow;
    const lately = (dimm: DimmErrors) => {
      const isAllRecent = (dimm.countedForSeconds ?? Infinity) * SECOND <= DAY;
      return isSingleLook || isAllRecent ? dailyAverage(dimm) : (growth[dimm.label ?? ''] ?? 0);
    };
    const uncorrected = dimms
      .filter((dimm) => dimm.uncorrected > 0)
      .map(({ label }) => ({
        ...finding('UncorrectedMemoryError', describeUncorrected(label)),
        part: label,
      }));
    const corrected = dimms
      .filter((dimm) => lately(dimm) >= CORRECTED_PER_DAY)
      .map(({ label }) => ({
        ...finding('CorrectedMemoryErrors', describeCorrected(label)),
        part: label,
      }));
    return [uncorrected, corrected].flatMap((found) => found.slice(0, LIMITS.partsPerReason));
  },
});

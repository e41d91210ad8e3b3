import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';

const BUSY_PERCENT = 50;

/** The card's own maximum is no yardstick: healthy machines are wired with fewer lanes. */
export function checkPcieWidth(width: number, wanted: number | undefined): Observation[] {
  if (wanted === undefined || width >= wanted) return [];
  const state = width === 0 ? 'is down' : `runs at x${width}`;
  return [observe('pcie', 'PcieLinkNarrow', `The PCIe link ${state}, and should be at x${wanted}`)];
}

/** Nothing where the row cannot tell, since an idle GPU slows its link down to save power. */
export function checkPcieSpeed(row: SmiRow, wanted: number | undefined): Observation[] | undefined {
  const generation = row.number('pcie.link.gen.current');
  if (wanted === undefined || (generation ?? 0) >= wanted) return [];
  const isAwake = /^P[0-2]$/.test(row.text('pstate') ?? '');
  const isBusy = (row.number('utilization.gpu') ?? 0) >= BUSY_PERCENT;
  if (!generation || !isAwake || !isBusy) return undefined;
  const message = `Under load the PCIe link runs at generation ${generation}, and should be at ${wanted}`;
  return [observe('pcie', 'PcieLinkSlow', message)];
}

/** Takes how much the AER counters have grown lately. Their totals say nothing about now. */
export function checkPcieErrors(
  growth: { correctable: number; uncorrectable: number },
  limit: number,
): Observation[] {
  const errors = (message: string) => [observe('pcie', 'PcieErrors', message)];
  if (growth.uncorrectable > 0)
    return errors('The PCIe link has had an uncorrectable error lately');
  if (growth.correctable < limit) return [];
  return errors(`The PCIe link has had ${limit} or more correctable errors lately`);
}

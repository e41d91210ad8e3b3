import type { Finding } from './finding.ts';
import { POLICY_TABLE } from './reasons.ts';
import { POWER_CABLE_XID } from './xid-catalog.ts';

/** Where a finding is, as far as that is known. */
export interface Place {
  node?: string;
  uuid?: string;
  pciAddress?: string;
}

/** The next step in the reason's row, unless the Xid shows a better one. */
export function nextStepFor(
  { reason, xid }: Pick<Finding, 'reason' | 'xid'>,
  place: Place = {},
): string {
  return xid === POWER_CABLE_XID && reason === 'ServiceRequired'
    ? "Power the node off, and connect or reseat the GPU's power cables. A reboot alone will not help."
    : POLICY_TABLE[reason].nextStep.replace(
        'with its UUID or address',
        (words) => place.uuid ?? words,
      );
}

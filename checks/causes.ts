// One fault shows in several ways. The finding that says most speaks for the others.
import type { Observation } from '../model/finding.ts';
import { isLoss, POLICY_TABLE, type Reason } from '../model/reasons.ts';
import { POWER_CABLE_XID } from '../model/xid-catalog.ts';

const CAUSES: Reason[] = ['WrongKernelModule', 'BarUnassigned', 'BadPageLimit'];
const SYMPTOMS: Reason[] = ['InitFailed', 'NotVisible'];

/** Where the driver says why a GPU did not start, advice to reboot would only mislead. */
export function withoutSymptoms<T extends Observation>(findings: T[]): T[] {
  const hasCause = findings.some(
    ({ reason, xid }) =>
      CAUSES.includes(reason) || (reason === 'ServiceRequired' && xid === POWER_CABLE_XID),
  );
  return hasCause ? findings.filter(({ reason }) => !SYMPTOMS.includes(reason)) : findings;
}

/** Whether a finding on the node is about "a GPU", and one of these is known to be it. */
export function isExplainedBy(
  gpus: { findings: Observation[] }[],
  { reason }: Observation,
): boolean {
  if (reason === 'FatalGpuError') {
    // It is news only until its GPU is named, or the reset has ended either way.
    const has = (wanted: Reason) =>
      gpus.some(({ findings }) => findings.some((finding) => finding.reason === wanted));
    return has('UncorrectableError') || !has('DriverResetting');
  }
  const isUnusable = (finding: Observation) =>
    isLoss(finding.reason) || POLICY_TABLE[finding.reason].action === 'ForceEvict';
  return reason === 'UnnamedGpuFault' && gpus.some(({ findings }) => findings.some(isUnusable));
}

import type { Finding } from '../model/finding.ts';

/** The driver's line about UVM names no GPU, where the node's other requests come from one. */
export function isUvmFatalError({ check, reason, xid }: Finding): boolean {
  return reason === 'NodeRebootRequired' && check === 'kernel-log' && xid === undefined;
}

/** A GPU that needs the node rebooted makes that the whole node's finding, unless it has one. */
export function checkNodeReboot(
  gpus: { pciAddress?: string; findings: Finding[] }[],
  ofNode: Finding[] = [],
): Finding[] {
  const requests = gpus.flatMap(({ pciAddress, findings }) =>
    findings
      .filter(({ reason }) => reason === 'RebootRequired')
      .map((finding) => ({ pciAddress, finding })),
  );
  const request = requests.find(({ finding }) => !finding.historic) ?? requests[0];
  // An old line only taints, so a newer request has to be heard beside it.
  const isKnown = (finding: Finding) =>
    isUvmFatalError(finding) && (!finding.historic || request?.finding.historic);
  if (!request || ofNode.some(isKnown)) return [];
  const asking = new Set(requests.map(({ pciAddress }) => pciAddress)).size;
  const message =
    asking > 1
      ? `The driver asks for a reboot on ${asking} GPUs`
      : `The driver asks for a reboot because of GPU ${request.pciAddress ?? 'of unknown address'}`;
  return [{ ...request.finding, reason: 'NodeRebootRequired', message }];
}

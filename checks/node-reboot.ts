import type { Finding } from '../model/finding.ts';

/** A GPU that needs the node rebooted makes that the whole node's finding. */
export function checkNodeReboot(gpus: { pciAddress?: string; findings: Finding[] }[]): Finding[] {
  const requests = gpus.flatMap(({ pciAddress, findings }) =>
    findings
      .filter(({ reason }) => reason === 'RebootRequired')
      .map((finding) => ({ pciAddress, finding })),
  );
  const request = requests.find(({ finding }) => !finding.historic) ?? requests[0];
  if (!request) return [];
  const message = `The driver asks for a reboot because of GPU ${request.pciAddress ?? 'of unknown address'}`;
  return [{ ...request.finding, reason: 'NodeRebootRequired', message }];
}

import { describeAwaited } from './resources/acceptance.ts';
import type { GpuStatus } from './resources/gpu.ts';
import {
  isForHardware,
  isForProfile,
  isForServer,
  isUnderstood,
  type Hold,
} from './resources/hold.ts';

/** What would end a hold, in plain words. */
export function whatReleases(hold: Hold, gpu: GpuStatus): string {
  const { uuid, node, repair, rebootRequest } = gpu;
  const byPerson = `\`gpuwarden undrain ${uuid}\``;
  if (!isUnderstood(hold))
    return `Only ${byPerson}. Another release made this hold, so it evicts and repairs nothing.`;
  switch (hold.reason) {
    case 'Attaching':
      return 'The end of the attach.';
    case 'Detaching':
      return 'The end of the detach. A person cannot release it.';
    case 'Maintenance':
      return `The end of its time limit, ${byPerson}, or \`gpuwarden undrain ${node}\` if the node was drained.`;
    case 'NodeMaintenance':
      return "The Node's condition becoming False.";
    case 'LeftoverProcess':
      return 'The end of that process.';
    case 'StaleEviction':
      return `A restart of kube-controller-manager, and then ${byPerson}.`;
    case 'NodeReboot':
      return `The reboot, or \`gpuwarden undrain ${node}\`.`;
    case 'Acceptance':
      return `${whatPassesGate(gpu)}. To skip that, run ${byPerson}.`;
    case 'Retesting':
    case 'NodeTestFailed':
      return `A pass of the active check, or ${byPerson}.`;
    case 'SwappedOut':
      return `The end of --swap-quarantine, or ${byPerson}.`;
    case 'HardwareCheckFailed':
      return `A repair of the fault that the check reports, and then ${byPerson}.`;
    default:
  }
  const undrain = isForServer(hold) ? `\`gpuwarden undrain ${node}\`` : byPerson;
  if (hold.recovery)
    return `Good readings until ${hold.recovery.until}, since the finding has ended; or ${undrain}.`;
  if (isForProfile(hold) || (hold.wholeNode && isForHardware(hold) && hold.remedy === 'None'))
    return `The end of the finding, followed by good readings for the recovery time; or ${undrain}.`;
  if (isForServer(hold)) return `The end of the finding on ${node}, or ${undrain}.`;
  if (hold.remedy === 'Replace') return `A replacement, or ${byPerson}.`;
  if (rebootRequest?.state === 'Rebooted')
    return `A technician, since a reboot did not help; or ${byPerson}.`;
  if (hold.needsNvLinks && repair?.step === 'Recheck')
    return `Its NVLinks coming back after the reset, or ${byPerson}.`;
  if (repair?.step === 'RetestFailed')
    return `A pass in a later round of the active check, or ${byPerson}.`;
  if (hold.remedy === 'Reset' && repair?.step === 'Failed' && repair.isBlocked) {
    const orReset = repair.daemonsSince
      ? 'a reset, after the daemons that block it are stopped; or '
      : '';
    return `A reboot of ${node}, followed by good readings; or ${orReset}${byPerson}.`;
  }
  if (hold.remedy === 'Reboot' || repair?.step === 'Failed')
    return `A reboot of ${node}${gpu.vendor ? '' : ' or a swap'}, followed by good readings; or ${byPerson}.`;
  if (hold.remedy !== 'Reset') return `The check passing again, or ${byPerson}.`;
  if (gpu.vendor && repair?.step === 'Retest') return `A pass of the active check, or ${byPerson}.`;
  // Only the GPUs of the vendor that a status does not name are reset by order, or by hand.
  if (gpu.vendor)
    return `The driver's own reset or a reboot of ${node}, followed by good readings; or ${byPerson}.`;
  const isAutomatic = repair !== undefined && repair.step !== 'ResettingOff';
  return isAutomatic
    ? `A reset, which starts automatically when the GPU is free, followed by good readings; or ${byPerson}.`
    : `A reset by hand, and then ${byPerson}.`;
}

function whatPassesGate({ acceptance }: GpuStatus): string {
  const checks = acceptance?.checks ?? [];
  if (checks.length > 0) return `A pass of each check: ${checks.map(describeAwaited).join('; ')}`;
  return acceptance?.cause === 'Requested'
    ? 'A pass of an ActiveCheck that selects it, and a good reading'
    : 'A good reading';
}

import { scanHolders } from '../../adapters/host/holder-scan.ts';
import { migUuid, type BoundGpu, type HostTree } from './host-tree.ts';

export interface Reply {
  exitCode: number;
  output: string;
}

const COMMON_FIELDS: Record<string, string> = {
  serial: '1650000000001',
  vbios_version: '96.00.74.00.01',
  'ecc.errors.corrected.aggregate.total': '0',
  'ecc.errors.uncorrected.aggregate.total': '0',
  persistence_mode: 'Enabled',
  pstate: 'P0',
  'temperature.gpu': '41',
  'power.draw': '69.85',
  'utilization.gpu': '0',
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

const NEWER_FIELDS: Record<string, string> = {
  gpu_recovery_action: 'None',
  'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded': 'No',
  'remapped_rows.correctable': '0',
  'remapped_rows.uncorrectable': '0',
  'remapped_rows.pending': 'No',
  'remapped_rows.failure': 'No',
  'temperature.gpu.tlimit': '46',
  'fabric.state': 'N/A',
  'fabric.status': 'N/A',
  'fabric.health.summary': 'N/A',
};

const IDENTITY_FIELDS = ['uuid', 'pci.bus_id', 'name', 'driver_version'];

const ok = (output: string): Reply => ({ exitCode: 0, output });
const busId = ({ pciAddress }: BoundGpu) => `0000${pciAddress.toUpperCase()}`;

export async function answer(tree: HostTree, args: string[]): Promise<Reply> {
  if (tree.driver === 'absent')
    return {
      exitCode: 9,
      output: "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    };
  const after = (flag: string) => (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined);
  const listAfter = (prefix: string) =>
    args
      .find((arg) => arg.startsWith(prefix))
      ?.slice(prefix.length)
      .split(',');
  const known = [
    ...IDENTITY_FIELDS,
    ...Object.keys(COMMON_FIELDS),
    ...(tree.behaviour.oldDriver ? [] : Object.keys(NEWER_FIELDS)),
  ];
  if (args[0] === '--help-query-gpu')
    return ok(known.map((field) => `"${field}"\nA made-up description.\n`).join('\n'));

  const selector = (after('-i') ?? after('-p'))?.toLowerCase();
  const selected = tree
    .bound()
    .filter((gpu) => !selector || [gpu.uuid.toLowerCase(), gpu.pciAddress].includes(selector));
  const [first] = selected;
  if (args[0] === 'drain' && first) return drain(tree, first, args);

  const visible = selected.filter(
    ({ pciAddress }) => !tree.state(pciAddress, 'draining') && !tree.state(pciAddress, 'hidden'),
  );
  const [gpu] = visible;
  if (!gpu) return { exitCode: 6, output: 'No devices were found' };

  if (args[0] === '-L') return ok(visible.flatMap(listing).join('\n'));
  if (args[0] === 'nvlink')
    return ok(visible.flatMap((gpu, index) => nvlinks(tree, gpu, index)).join('\n'));

  const queried = listAfter('--query-gpu=');
  const unknown = queried?.find((field) => !known.includes(field));
  if (unknown) return { exitCode: 2, output: `Field "${unknown}" is not a valid field to query.` };
  const fields = queried ?? listAfter('--query-remapped-rows=');
  if (fields) return query(tree, visible, fields);

  if (tree.state(gpu.pciAddress, 'lost')) return { exitCode: 15, output: lossLine(gpu) };
  if (args.includes('--gpu-reset')) return reset(tree, gpu);
  if (!args.includes('-pm'))
    return { exitCode: 2, output: 'Invalid combination of input arguments.' };
  tree.setState(gpu.pciAddress, 'persistence_mode', after('-pm') === '0' ? 'Disabled' : 'Enabled');
  return ok('All done.');
}

function lossLine({ pciAddress }: BoundGpu): string {
  return `Unable to determine the device handle for GPU${pciAddress.toUpperCase()}: Unknown Error`;
}

function listing({ uuid, model, migDevices = 0 }: BoundGpu, index: number): string[] {
  const migLine = (_: unknown, at: number) =>
    `  MIG 1g.10gb     Device  ${at}: (UUID: ${migUuid(uuid, at)})`;
  return [`GPU ${index}: ${model} (UUID: ${uuid})`, ...Array.from({ length: migDevices }, migLine)];
}

/** The state `nvlinks` has a 1 for each link that is up, and a 0 for each that is down. */
function nvlinks(tree: HostTree, gpu: BoundGpu, index: number): string[] {
  if (tree.state(gpu.pciAddress, 'lost')) return [lossLine(gpu)];
  const heading = `GPU ${index}: ${gpu.model} (UUID: ${gpu.uuid})`;
  const links = tree.state(gpu.pciAddress, 'nvlinks');
  if (cell(tree, gpu, 'mig.mode.current') === 'Enabled')
    return [heading, 'Nvlink queries are not supported for Devices in MIG mode'];
  if (!links) return [heading, 'Device does not have or support Nvlink'];
  if (!links.includes('1'))
    return [heading, 'NVML: Unable to retrieve NVLink information as all links are inActive'];
  const describe = (state: string, link: number) =>
    `\t Link ${link}: ${state === '1' ? '26.562 GB/s' : '<inactive>'}`;
  return [heading, ...[...links].map(describe)];
}

function cell(tree: HostTree, gpu: BoundGpu, field: string): string {
  const identity: Record<string, string> = {
    uuid: gpu.uuid,
    gpu_uuid: gpu.uuid,
    'pci.bus_id': busId(gpu),
    name: gpu.model,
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

function query(tree: HostTree, gpus: BoundGpu[], fields: string[]): Reply {
  const isLost = ({ pciAddress }: BoundGpu) => tree.state(pciAddress, 'lost') !== undefined;
  const lost = gpus.find(isLost);
  if (lost && tree.behaviour.oldDriver) return { exitCode: 255, output: lossLine(lost) };
  const row = (gpu: BoundGpu) => fields.map((field) => cell(tree, gpu, field)).join(', ');
  const warnings = gpus
    .filter(({ pciAddress }) => tree.state(pciAddress, 'inforomCorrupt'))
    .map(({ pciAddress }) => `WARNING: infoROM is corrupted at gpu ${pciAddress.toUpperCase()}`);
  const lines = [...gpus.map((gpu) => (isLost(gpu) ? lossLine(gpu) : row(gpu))), ...warnings];
  return { exitCode: warnings.length > 0 ? 14 : 0, output: lines.join('\n') };
}

async function isInUse(tree: HostTree, gpu: BoundGpu): Promise<boolean> {
  const { holders } = await scanHolders(tree.root);
  const isHeld = holders.some(({ minors }) => minors.includes(gpu.minor));
  return isHeld || cell(tree, gpu, 'persistence_mode') === 'Enabled';
}

async function reset(tree: HostTree, gpu: BoundGpu): Promise<Reply> {
  const refusal = (why: string) => ({
    exitCode: 255,
    output: `The following GPUs could not be reset:\n  GPU ${busId(gpu)}: ${why}`,
  });
  if (await isInUse(tree, gpu)) return refusal('In use by another client');
  if (tree.behaviour.reset === 'fails') return refusal('Unknown Error');
  if (tree.behaviour.reset !== 'doesNotHelp') tree.reinitialise(gpu.pciAddress);
  return ok(`GPU ${busId(gpu)} was successfully reset.\nAll done.`);
}

async function drain(tree: HostTree, gpu: BoundGpu, args: string[]): Promise<Reply> {
  const isDraining = tree.state(gpu.pciAddress, 'draining') !== undefined;
  if (args.includes('-q'))
    return ok(
      `The current drain state of GPU ${busId(gpu)} is: ${isDraining ? '' : 'not '}draining.`,
    );
  const isUndoing = args.includes('-m') && args.at(-1) === '0';
  if (!isUndoing && (await isInUse(tree, gpu)))
    return { exitCode: 255, output: 'In use by another client' };
  if (args.includes('-m')) {
    tree.setState(gpu.pciAddress, 'draining', isUndoing ? undefined : 'yes');
    return ok(
      `Successfully set GPU ${busId(gpu)} drain state to: ${isUndoing ? 'not ' : ''}draining.`,
    );
  }
  const isLast = tree.bound().length === 1 && tree.driver === 'host';
  const isVirtual = tree.read('proc/cpuinfo')?.includes('hypervisor');
  if (!isDraining || isLast || isVirtual || tree.behaviour.removalFails)
    return { exitCode: 255, output: 'Failed to remove the GPU: Unknown Error' };
  tree.unbind(gpu.pciAddress);
  return ok('Successfully removed the GPU.');
}

import { migUuid, type BoundGpu, type HostTree } from './host-tree.ts';
import { drain, reset } from './nvidia-smi-changes.ts';
import { linkCounters } from './nvidia-smi-link-counters.ts';
import { report } from './nvidia-smi-report.ts';
import { cell, COMMON_FIELDS, NEWER_FIELDS, ok, type Reply } from './nvidia-smi-values.ts';

const IDENTITY_FIELDS = ['index', 'uuid', 'pci.bus_id', 'name'];

export function answer(tree: HostTree, args: string[]): Reply {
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
    tree.behaviour.versionField ?? 'driver_version',
    'serial',
    ...Object.keys(COMMON_FIELDS),
    ...(tree.behaviour.oldDriver ? [] : Object.keys(NEWER_FIELDS)),
  ];
  if (args[0] === '--help-query-gpu')
    return ok(known.map((field) => `"${field}"\nA made-up description.\n`).join('\n'));

  const named = (after('-i') ?? after('-p'))?.toLowerCase().split(',');
  const selected = tree
    .bound()
    .filter(
      (gpu) => !named || named.includes(gpu.uuid.toLowerCase()) || named.includes(gpu.pciAddress),
    );
  const [first] = selected;
  if (args[0] === 'drain' && first) return drain(tree, first, args);

  const visible = selected.filter(
    ({ pciAddress }) => !tree.state(pciAddress, 'draining') && !tree.state(pciAddress, 'hidden'),
  );
  const [gpu] = visible;
  if (!gpu) return { exitCode: 6, output: 'No devices were found' };

  if (args[0] === '-L') return ok(visible.flatMap(listing).join('\n'));
  if (args[0] === '-q') return ok(report(tree, visible, after('-d')?.split(',')));
  if (args[0] === 'nvlink')
    return ok(visible.flatMap((gpu, index) => nvlinks(tree, gpu, index, args[1])).join('\n'));

  const queried = listAfter('--query-gpu=');
  const unknown = queried?.find((field) => !known.includes(field));
  if (unknown) return { exitCode: 2, output: `Field "${unknown}" is not a valid field to query.` };
  const fields = queried ?? listAfter('--query-remapped-rows=');
  if (fields) return query(tree, visible, fields);

  if (tree.state(gpu.pciAddress, 'lost')) return { exitCode: 15, output: lossLine(gpu) };
  if (args.includes('--gpu-reset')) return reset(tree, visible);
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
function nvlinks(tree: HostTree, gpu: BoundGpu, index: number, option = '-s'): string[] {
  if (tree.state(gpu.pciAddress, 'lost')) return [lossLine(gpu)];
  const heading = `GPU ${index}: ${gpu.model} (UUID: ${gpu.uuid})`;
  const links = tree.state(gpu.pciAddress, 'nvlinks');
  if (cell(tree, gpu, 'mig.mode.current') === 'Enabled')
    return [heading, 'Nvlink queries are not supported for Devices in MIG mode'];
  if (!links) return [heading, 'Device does not have or support Nvlink'];
  if (!links.includes('1'))
    return [heading, 'NVML: Unable to retrieve NVLink information as all links are inActive'];
  if (option !== '-s') return [heading, ...linkCounters(tree, gpu, links, option)];
  const describe = (state: string, link: number) =>
    `\t Link ${link}: ${state === '1' ? '26.562 GB/s' : '<inactive>'}`;
  return [heading, ...[...links].map(describe)];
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

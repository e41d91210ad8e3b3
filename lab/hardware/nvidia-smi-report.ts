// The simulated `nvidia-smi -q`. A value that has no query field is set under the name that it has here.
import type { BoundGpu, HostTree } from './host-tree.ts';
import { busId, cell } from './nvidia-smi-values.ts';

/** `sections` are those of `-d`. */
export function report(tree: HostTree, gpus: BoundGpu[], sections: string[] | undefined): string {
  const parts = gpus
    .filter(({ pciAddress }) => !tree.state(pciAddress, 'lost'))
    .flatMap((gpu) => [`GPU ${busId(gpu)}`, ...linesOn(tree, gpu, sections), '']);
  return [
    '',
    '==============NVSMI LOG==============',
    '',
    line(0, 'Attached GPUs', `${gpus.length}`),
    ...parts,
  ].join('\n');
}

function line(depth: number, name: string, value: string): string {
  return `${(' '.repeat(4 * depth) + name).padEnd(54)} : ${value.replace(/^\[(.*)\]$/, '$1')}`;
}

function linesOn(tree: HostTree, gpu: BoundGpu, sections: string[] | undefined): string[] {
  const field = (depth: number, name: string, queried: string, unit = '') =>
    line(depth, name, cell(tree, gpu, queried) + unit);
  const own = (name: string, normal: string) =>
    line(2, name, tree.state(gpu.pciAddress, name) ?? normal);
  const licence = tree.state(gpu.pciAddress, 'License Status');
  const identity = [
    field(1, 'Product Name', 'name'),
    field(1, 'GPU UUID', 'uuid'),
    field(1, 'GPU Recovery Action', 'gpu_recovery_action'),
    ...(licence ? ['    vGPU Software Licensed Product', own('License Status', licence)] : []),
  ];
  const pci = ['    PCI', own('Replays Since Reset', '0'), own('Replay Number Rollovers', '0')];
  const repairs = ['Channel Repair Pending', 'TPC Repair Pending', 'Unrepairable Memory'];
  const bySection = {
    ECC: [
      '    ECC Errors',
      '        Volatile',
      field(3, 'DRAM Uncorrectable', 'ecc.errors.uncorrected.volatile.total'),
      ...(tree.behaviour.oldDriver ? [] : repairs.map((name) => own(name, 'No'))),
    ],
    TEMPERATURE: [
      '    Temperature',
      field(2, 'GPU Current Temp', 'temperature.gpu', ' C'),
      own('GPU Max Operating Temp', 'N/A'),
      own('Memory Max Operating Temp', 'N/A'),
    ],
  };
  const chosen = Object.entries(bySection).flatMap(([name, lines]) =>
    (sections?.includes(name) ?? true) ? lines : [],
  );
  return sections ? chosen : [...identity, ...pci, ...chosen, line(1, 'Processes', 'None')];
}

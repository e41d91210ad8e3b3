// Whether a GPU is there and answers. The checks of the list only see the readings of one that does.
import { observe, type Observation } from '../model/finding.ts';
import type { PciGpu, ToolAnswer } from '../model/readings.ts';
import type { Reason } from '../model/reasons.ts';
import type { ReportedGpu } from '../model/resources/gpu-node.ts';

export interface VendorNames {
  vendor: string;
  /** The program that reads its GPUs. */
  tool: string;
  kernelDriver: string;
  /** Where the driver lists its GPUs. */
  driverFiles: string;
  /** What it writes to the kernel log. */
  loggedErrors: string;
}

/** What each source last said of one GPU. */
export interface GpuSources {
  presence: ReportedGpu['presence'];
  bus?: PciGpu;
  /** Whether procfs lists it. Absent while procfs has not been read. */
  isBound?: boolean;
  answer?: ToolAnswer;
}

export function visibilityFinding(reason: Reason, message: string, evidence?: string): Observation {
  return observe('visibility', reason, message, evidence);
}

/** What sysfs alone says of a GPU that should be there. */
export function checkBus({ presence, bus }: GpuSources): Observation | undefined {
  if (presence === 'Missing')
    return visibilityFinding('GpuMissing', 'The GPU is gone from the PCI bus');
  if (bus && !bus.answers) {
    return visibilityFinding('FellOffBus', 'Its PCI configuration space reads as all ones');
  }
  return undefined;
}

/** What the driver says of it. Only the GPU that the tool names, or leaves out, is blamed. */
export function checkDriver(
  { presence, bus, isBound, answer }: GpuSources,
  { vendor, tool, kernelDriver }: VendorNames,
): Observation | undefined {
  if (answer?.kind === 'read') {
    const field = answer.gpu.lostIn;
    if (!field) return undefined;
    return visibilityFinding(
      'FellOffBus',
      `${tool} says that the GPU is lost`,
      `${field}: GPU is lost`,
    );
  }
  if (answer?.kind === 'lost') {
    return visibilityFinding('FellOffBus', `${tool} cannot reach the GPU`, answer.message);
  }
  if (answer?.kind === 'omitted' && presence === 'DriverOnly') {
    return visibilityFinding('GpuMissing', `Neither sysfs nor ${tool} lists the GPU any more`);
  }
  if (answer?.kind === 'draining')
    return visibilityFinding('Draining', 'The GPU is drained in the driver');
  if (bus?.driver && bus.driver !== kernelDriver) {
    return visibilityFinding('DriverNotBound', `The GPU is bound to ${bus.driver}`);
  }
  if (bus && isBound === false) {
    return visibilityFinding(
      'DriverNotBound',
      `The GPU is on the PCI bus, but the ${vendor} driver does not list it`,
    );
  }

  if (!answer) return visibilityFinding('ReadingPending', `${tool} has yet to read the GPU`);
  if (answer.kind === 'omitted') {
    return visibilityFinding(
      'NotVisible',
      `The driver has bound the GPU, but ${tool} does not list it`,
      answer.message,
    );
  }
  return explainFailure(answer, tool);
}

function explainFailure(
  { kind, message, hasStayedHung }: Extract<ToolAnswer, { message: string }>,
  tool: string,
): Observation {
  if (hasStayedHung)
    return visibilityFinding('DriverHung', `The driver stays hung: no call of ${tool} returns`);
  return visibilityFinding(kind === 'hung' ? 'ProbeHung' : 'ProbeFailed', message);
}

/**
 * A container that has lost access to its devices can make the tool blame the GPUs. Where that
 * is the likelier cause, its answers become failures of its own.
 */
export function withoutFalseLosses(
  answers: Map<string, ToolAnswer>,
  host: { isOffBus(pciAddress: string): boolean; isDenied(pciAddress: string): boolean },
  { tool }: VendorNames,
): Map<string, ToolAnswer> {
  const onBus = [...answers.keys()].filter((address) => !host.isOffBus(address));
  const blamesAll =
    onBus.length > 1 && onBus.every((address) => answers.get(address)?.kind === 'lost');
  const discounted = [...answers].map(([address, answer]): [string, ToolAnswer] => {
    if (answer.kind !== 'lost' && answer.kind !== 'omitted') return [address, answer];
    const failed = (why: string): [string, ToolAnswer] => [
      address,
      { kind: 'failed', message: `${why}: ${answer.message}` },
    ];
    if (host.isDenied(address)) return failed("This process may not open the GPU's device");
    if (blamesAll && onBus.includes(address))
      return failed(`${tool} reaches none of the GPUs that answer on the bus`);
    return [address, answer];
  });
  return new Map(discounted);
}

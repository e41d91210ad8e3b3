import type { PciGpu } from '../adapters/host/pci-bus.ts';
import type { SmiAnswer } from '../vendors/nvidia/smi/query.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';
import type { ReportedGpu } from '../model/resources/gpu-node.ts';

export interface Sightings {
  presence: ReportedGpu['presence'];
  bus?: PciGpu;
  /** Whether procfs lists it. Absent while procfs has not been read. */
  isBound?: boolean;
  answer?: SmiAnswer;
}

export function visibilityFinding(reason: Reason, message: string, evidence?: string): Observation {
  return observe('visibility', reason, message, evidence);
}

/** What sysfs alone says of a GPU that should be there. */
export function checkBus({ presence, bus }: Sightings): Observation | undefined {
  if (presence === 'Missing')
    return visibilityFinding('GpuMissing', 'The GPU is gone from the PCI bus');
  if (bus && !bus.answers) {
    return visibilityFinding('FellOffBus', 'Its PCI configuration space reads as all ones');
  }
  return undefined;
}

/** What the driver says of it. Only the GPU that nvidia-smi names, or leaves out, is blamed. */
export function checkDriver({
  presence,
  bus,
  isBound,
  answer,
}: Sightings): Observation | undefined {
  if (answer?.kind === 'row') {
    const field = answer.row.fieldSaying(/GPU is lost/i);
    if (!field) return undefined;
    return visibilityFinding(
      'FellOffBus',
      'nvidia-smi says that the GPU is lost',
      `${field}: GPU is lost`,
    );
  }
  if (answer?.kind === 'lost') {
    return visibilityFinding('FellOffBus', 'nvidia-smi cannot reach the GPU', answer.message);
  }
  if (answer?.kind === 'omitted' && presence === 'DriverOnly') {
    return visibilityFinding('GpuMissing', 'Neither sysfs nor nvidia-smi lists the GPU any more');
  }
  if (answer?.kind === 'draining')
    return visibilityFinding('Draining', 'The GPU is drained in the driver');
  if (bus?.driver && bus.driver !== 'nvidia') {
    return visibilityFinding('DriverNotBound', `The GPU is bound to ${bus.driver}`);
  }
  if (bus && isBound === false) {
    return visibilityFinding(
      'DriverNotBound',
      'The GPU is on the PCI bus, but the NVIDIA driver does not list it',
    );
  }

  if (!answer) return visibilityFinding('ReadingPending', 'nvidia-smi has yet to read the GPU');
  if (answer.kind === 'omitted') {
    return visibilityFinding(
      'NotVisible',
      'The driver has bound the GPU, but nvidia-smi does not list it',
      answer.message,
    );
  }
  return visibilityFinding(answer.kind === 'hung' ? 'ProbeHung' : 'ProbeFailed', answer.message);
}

/** `known` includes lost GPUs, which have findings of their own. */
export function checkGpuCount(known: number, expected: number | undefined): Observation[] {
  const message = `The node should have ${expected} GPUs, and shows ${known}`;
  return known < (expected ?? 0) ? [visibilityFinding('GpuCountLow', message)] : [];
}

/**
 * A container that has lost access to its devices can make nvidia-smi blame the GPUs. Where that
 * is the likelier cause, its answers become failures of its own.
 */
export function discountBlindness(
  answers: Map<string, SmiAnswer>,
  host: { isOffBus(pciAddress: string): boolean; isDenied(pciAddress: string): boolean },
): Map<string, SmiAnswer> {
  const onBus = [...answers.keys()].filter((address) => !host.isOffBus(address));
  const blamesAll =
    onBus.length > 1 && onBus.every((address) => answers.get(address)?.kind === 'lost');
  const discounted = [...answers].map(([address, answer]): [string, SmiAnswer] => {
    if (answer.kind !== 'lost' && answer.kind !== 'omitted') return [address, answer];
    const failed = (why: string): [string, SmiAnswer] => [
      address,
      { kind: 'failed', message: `${why}: ${answer.message}` },
    ];
    if (host.isDenied(address)) return failed("This process may not open the GPU's device");
    if (blamesAll && onBus.includes(address))
      return failed('nvidia-smi reaches none of the GPUs that answer on the bus');
    return [address, answer];
  });
  return new Map(discounted);
}

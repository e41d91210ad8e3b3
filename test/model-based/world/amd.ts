// How a node with AMD's GPUs differs. Its faults are the same, as under a policy that evicts.
import { AMD_DRIVER } from '../../../lab/cluster/amd-slices.ts';

/** It is never on the fabric. */
export const AMD_NODE = 'node-c';

const PARTITIONS = { whole: 1, halves: 2, 'one large': 4 };

/** Each GPU takes eight render nodes, whether or not it uses them. */
export const renderMinorOf = ({ minor }) => 128 + 8 * minor;

/** `release` is that of the DRA driver, which decides how the address is spelt. */
export function amdDevicesOf(card, release) {
  const isWhole = card.layout === 'whole';
  const early = isWhole ? 'pciAddr' : 'parentPciAddr';
  const attributes = {
    type: { string: isWhole ? 'amdgpu' : 'amdgpu-partition' },
    [release === 'early' ? early : 'resource.kubernetes.io/pciBusID']: { string: card.pciAddress },
  };
  return Array.from({ length: PARTITIONS[card.layout] }, (_, index) => ({
    driver: AMD_DRIVER,
    device: `gpu-${8 * card.minor + index}-${renderMinorOf(card) + index}`,
    attributes,
  }));
}

import {
  adaptersInUse,
  describeAdapter,
  type AdapterInUse,
  type PcieLink,
} from '../../model/rdma.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

/** What one lane carries in each generation. */
const LANE_GIGABITS = [0, 2, 4, 7.9, 15.8, 31.5, 60.5];

const MEASURES = [
  { measure: 'width', past: 'pcieWidth', reason: 'NetworkPcieNarrow', unit: 'x' },
  { measure: 'generation', past: 'pcieGeneration', reason: 'NetworkPcieSlow', unit: 'generation ' },
] as const;

export const networkPcie = nodeCheck({
  name: 'network-pcie',
  group: 'network',
  reads: "Each adapter's PCIe lanes and generation, against its own past and like adapters",
  needs: ['rdma'],
  reasons: ['NetworkPcieNarrow', 'NetworkPcieSlow'],
  mustLast: 'link',
  evaluate({ rdma }) {
    const adapters = adaptersInUse(rdma).filter(({ isVirtualFunction }) => !isVirtualFunction);
    return MEASURES.flatMap(({ measure, past, reason, unit }) => {
      const poor = adapters.flatMap((adapter) => {
        const known = rdma.knownAdapters?.find((one) => one.pciAddress === adapter.pciAddress);
        const value = adapter.link[measure] ?? Infinity;
        const wanted = Math.max(known?.[past] ?? 0, usualFor(adapter, adapters, measure));
        if (value >= wanted) return [];
        return `${describeAdapter(adapter)} runs at ${unit}${value}, and should be at ${unit}${wanted}`;
      });
      return poor.length > 0 ? finding(reason, `The PCIe link of adapter ${listSome(poor)}`) : [];
    });
  },
});

/** What most like adapters reach. It counts only if this one's slot allows it, and its ports need it. */
function usualFor(adapter: AdapterInUse, all: AdapterInUse[], measure: keyof PcieLink): number {
  const { width = Infinity, generation = 0 } = adapter.link;
  if (!generation || width * (LANE_GIGABITS[generation] ?? Infinity) >= adapter.gigabits) return 0;
  const values = all
    .filter(({ model, gigabits }) => model === adapter.model && gigabits === adapter.gigabits)
    .flatMap(({ link }) => link[measure] ?? [])
    .sort((a, b) => b - a);
  const usual = values[Math.floor(values.length / 2)] ?? 0;
  return Math.min(usual, adapter.maxLink[measure] ?? Infinity);
}

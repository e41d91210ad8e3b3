import { adaptersInUse, describeAdapter, type NetworkAdapter } from '../../model/rdma.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

const KINDS = ['uncorrectable', 'correctable'] as const;

const counterOf = ({ name, pciAddress = name }: NetworkAdapter, kind: string) =>
  `${pciAddress} ${kind}`;

export const networkPcieErrors = nodeCheck({
  name: 'network-pcie-errors',
  group: 'network',
  reads: "The growth of each adapter's AER counters in sysfs",
  needs: ['rdma'],
  reasons: ['NetworkPcieErrors'],
  counters: ({ rdma }) =>
    Object.fromEntries(
      adaptersInUse(rdma).flatMap((adapter) =>
        KINDS.map((kind) => [counterOf(adapter, kind), adapter.pcieErrors[kind]] as const),
      ),
    ),
  evaluate({ rdma }, { growth, settings }) {
    const limits = { uncorrectable: 1, correctable: settings.pcieErrorLimit ?? Infinity };
    const bad = adaptersInUse(rdma).flatMap((adapter) => {
      const kind = KINDS.find((kind) => (growth[counterOf(adapter, kind)] ?? 0) >= limits[kind]);
      return kind ? `${describeAdapter(adapter)} has had ${kind} errors lately` : [];
    });
    const message = `The PCIe link of adapter ${listSome(bad)}`;
    return bad.length > 0 ? [finding('NetworkPcieErrors', message)] : [];
  },
});

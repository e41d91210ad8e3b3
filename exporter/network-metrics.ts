import type { NetworkAdapter, RdmaPort } from '../model/rdma.ts';
import type { HostSnapshot } from '../model/snapshots.ts';
import { byLabel, type Metric, type Sample } from './metric.ts';

function portMetrics(
  prefix: string,
  ports: 'infinibandPorts' | 'rocePorts',
  helpOnLosses: string,
): Metric<HostSnapshot>[] {
  const perPort = (
    name: string,
    help: string,
    samplesOf: (port: RdmaPort) => Sample[],
    labels: string[] = [],
  ): Metric<HostSnapshot> => ({
    name: `${prefix}_port_${name}`,
    help,
    labels: ['port', ...labels],
    samples: ({ node: { rdma } }) =>
      (rdma?.[ports] ?? []).flatMap((port) =>
        samplesOf(port).map(({ labels, value }) => ({
          labels: { port: port.name, ...labels },
          value,
        })),
      ),
  });
  return [
    perPort('active', '1 while the port is active.', ({ isActive }) => [
      { value: Number(isActive) },
    ]),
    perPort(
      'rate_bytes_per_second',
      "The port's link rate, while it is active.",
      ({ isActive, gigabits }) => [
        { value: isActive && gigabits !== undefined ? (gigabits * 1e9) / 8 : undefined },
      ],
    ),
    perPort('link_losses_total', helpOnLosses, ({ linkLosses }) => [{ value: linkLosses }]),
    perPort(
      'errors_total',
      "Six of the port's error counters, under the kernel's names. Each stops at its maximum.",
      ({ errors }) => byLabel('kind', errors),
      ['kind'],
    ),
  ];
}

function perAdapter(
  name: string,
  help: string,
  samplesOf: (adapter: NetworkAdapter) => Sample[],
  labels: string[] = [],
): Metric<HostSnapshot> {
  return {
    name: `network_adapter_${name}`,
    help,
    labels: ['device', ...labels],
    samples: ({ node: { rdma } }) =>
      (rdma?.adapters ?? []).flatMap((adapter) =>
        samplesOf(adapter).map(({ labels, value }) => ({
          labels: { device: adapter.name, ...labels },
          value,
        })),
      ),
  };
}

export const NETWORK_METRICS: Metric<HostSnapshot>[] = [
  ...portMetrics(
    'infiniband',
    'infinibandPorts',
    "The adapter's count of link losses, which stops at 255.",
  ),
  ...portMetrics('roce', 'rocePorts', "Link losses of the port's network interface."),
  perAdapter(
    'pcie_link_width_lanes',
    "Lanes of an InfiniBand or RoCE adapter's PCIe link.",
    ({ link }) => [{ value: link.width }],
  ),
  perAdapter('pcie_link_generation', "The generation of the adapter's PCIe link.", ({ link }) => [
    { value: link.generation },
  ]),
  perAdapter(
    'pcie_errors_total',
    "AER errors of the adapter's PCIe link since the boot.",
    ({ pcieErrors }) => byLabel('severity', pcieErrors),
    ['severity'],
  ),
];

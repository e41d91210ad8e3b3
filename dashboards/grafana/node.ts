import { series, withOwnLabel } from '../promql.ts';
import {
  episodes,
  graph,
  labelVariable,
  listing,
  newDashboard,
  newXids,
  NODE_DASHBOARD,
  rise,
  row,
} from './parts.ts';

const ON_NODE = 'node="$node"';
const CHOSEN = [ON_NODE, 'uuid=~"$uuid"'];

const ofGpus = (name: string, ...labels: string[]) =>
  `max by (${['uuid', ...labels].join(', ')}) (${series(name, ...CHOSEN)})`;

const ofNode = (name: string) => `max(${series(name, ON_NODE)})`;

function reading(title: string, unit: string, name: string, description: string) {
  return graph({ title, description, unit, width: 8 }, { '{{uuid}}': ofGpus(name) });
}

export const NODE = newDashboard(
  NODE_DASHBOARD,
  'Node and GPU',
  "One node's GPUs. Its agent has to be scraped with a node label.",
)
  .withVariable(labelVariable('node', 'Node', series('gpu_info')))
  .withVariable(
    labelVariable('uuid', 'GPU', series('gpu_info', ON_NODE))
      .multi(true)
      .includeAll(true)
      .allValue('.+'),
  )
  .withPanel(
    listing(
      { title: 'GPUs', description: 'Those that the node has now.', unit: 'short' },
      'Processes',
      `${ofGpus('gpu_info', 'node', 'model', 'pci_address')}\n` +
        `* on (uuid) group_left (health) (${ofGpus('gpu_health', 'health')} == 1)\n` +
        `* on (uuid) group_left () (sum by (uuid) (${series('gpu_holders', ...CHOSEN)}) or 0 * ${ofGpus('gpu_info')})`,
    ),
  )

  .withRow(row('What happened'))
  .withPanel(
    episodes(
      {
        title: 'Findings and holds',
        description: "The agent's findings, and the controller's holds.",
        width: 12,
      },
      {
        '{{uuid}} {{reason}}': ofGpus('gpu_finding', 'reason'),
        '{{uuid}} held: {{reason}}': `group by (uuid, reason) (${series('hold_start_timestamp_seconds', ...CHOSEN)})`,
      },
    ),
  )
  .withPanel(
    episodes(
      { title: 'Pods', description: 'Who had each GPU.', width: 12 },
      {
        '{{uuid}} {{namespace}}/{{pod}}': `max by (uuid, namespace, pod) (${withOwnLabel('namespace', withOwnLabel('pod', series('gpu_pod_info', ...CHOSEN)))})`,
      },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Xids',
        description: 'Lines in the kernel log since the agent started.',
        unit: 'short',
      },
      { '{{uuid}} Xid {{code}}': ofGpus('gpu_xid_total', 'code') },
    ),
  )
  .withPanel(
    graph(
      { title: 'New Xids', description: 'Lines as they come, the first one too.', unit: 'short' },
      { '{{uuid}} Xid {{code}}': `max by (uuid, code) (${newXids(...CHOSEN)})` },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Kernel log not understood',
        description:
          'Since the agent started. Either can hide a fault: run `dmesg | gpuwarden check -` on the node.',
        unit: 'short',
      },
      {
        "driver's error lines that no rule knows": ofNode('kernel_records_unrecognised_total'),
        'records overwritten unread': ofNode('kernel_records_lost_total'),
      },
    ),
  )
  .withPanel(
    graph(
      { title: 'Processes', description: 'Those that have the GPU open.', unit: 'short' },
      { '{{uuid}} {{kind}}': ofGpus('gpu_holders', 'kind') },
    ),
  )

  .withRow(row('Load and heat'))
  .withPanel(
    reading(
      'Utilisation',
      'percentunit',
      'gpu_utilization_ratio',
      'Share of the time in which a kernel ran.',
    ),
  )
  .withPanel(reading('Memory used', 'bytes', 'gpu_memory_used_bytes', "Of the GPU's own memory."))
  .withPanel(reading('Power', 'watt', 'gpu_power_watts', 'Drawn by the board.'))
  .withPanel(reading('Temperature', 'celsius', 'gpu_temperature_celsius', 'Of the core.'))
  .withPanel(
    reading(
      'Temperature headroom',
      'celsius',
      'gpu_temperature_headroom_celsius',
      'At 0 the GPU slows down.',
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Slowdown',
        description: 'GPUs whose clocks are kept down, by cause.',
        unit: 'short',
        width: 8,
      },
      { '{{cause}}': `sum by (cause) (${series('gpu_slowdown', ...CHOSEN)})` },
    ),
  )

  .withRow(row('Memory and links'))
  .withPanel(
    graph(
      { title: 'ECC errors', description: 'Since the last reset.', unit: 'short', width: 8 },
      {
        '{{uuid}} corrected': ofGpus('gpu_ecc_corrected_errors_total'),
        '{{uuid}} uncorrected': ofGpus('gpu_ecc_uncorrected_errors_total'),
      },
    ),
  )
  .withPanel(
    graph(
      { title: 'Remapped rows', description: "In the GPU's lifetime.", unit: 'short', width: 8 },
      { '{{uuid}} {{cause}}': ofGpus('gpu_remapped_rows', 'cause') },
    ),
  )
  .withPanel(
    reading(
      'PCIe lanes',
      'short',
      'gpu_pcie_link_width_lanes',
      'A drop points to the riser, the cable or the seating.',
    ),
  )
  .withPanel(
    graph(
      { title: 'NVLinks', description: 'Empty for GPUs that have none.', unit: 'short', width: 8 },
      { '{{uuid}} {{state}}': ofGpus('gpu_nvlinks', 'state') },
    ),
  )
  .withPanel(
    graph(
      { title: 'InfiniBand rate', description: 'Of each active port.', unit: 'Bps', width: 8 },
      { '{{port}}': `max by (port) (${series('infiniband_port_rate_bytes_per_second', ON_NODE)})` },
    ),
  )
  .withPanel(
    graph(
      { title: 'InfiniBand link losses', description: 'Of each port.', unit: 'short', width: 8 },
      { '{{port}}': `max by (port) (${rise('infiniband_port_link_losses_total', ON_NODE)})` },
    ),
  );

import { series, withOwnLabel } from '../promql.ts';
import { againstMedian } from './like-gpus.ts';
import {
  comparison,
  episodes,
  graph,
  labelVariable,
  listing,
  newDashboard,
  newXids,
  NODE_DASHBOARD,
  rate,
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

/** A third of a row. */
const panel = (title: string, unit: string, description: string, queries: Record<string, string>) =>
  graph({ title, description, unit, width: 8 }, queries);

const maxBy = (labels: string, expression: string) => `max by (${labels}) (${expression})`;
const ofParts = (labels: string, name: string) => maxBy(labels, series(name, ON_NODE));
const ON_THIS_NODE = { shown: CHOSEN, among: [ON_NODE] };

export const NODE = newDashboard(
  NODE_DASHBOARD,
  'Node and GPU',
  'One server and its GPUs. Its agent has to be scraped with a node label.',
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
      `${ofGpus('gpu_info', 'node', 'vendor', 'model', 'pci_address')}\n` +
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
    episodes(
      { title: 'Findings on the server', description: 'Those about no one GPU.', width: 12 },
      { '{{reason}}': ofParts('reason', 'node_finding') },
    ),
  )
  .withPanel(
    listing(
      {
        title: 'Sources',
        description: 'A source that is not observed, as in a virtual machine, can show no fault.',
        unit: 'bool_yes_no',
        width: 12,
      },
      'Observed',
      ofParts('node, collector', 'source_observed'),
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

  .withRow(row('Like GPUs side by side'))
  .withPanel(
    comparison(
      {
        title: 'SM clock against the node',
        description: 'Each busy GPU, as a share of the median of its model on this node.',
        unit: 'percentunit',
        width: 8,
      },
      { '{{uuid}}': againstMedian('gpu_sm_clock_hertz', '/', ON_THIS_NODE) },
    ),
  )
  .withPanel(
    comparison(
      {
        title: 'Temperature against the node',
        description: 'Each busy GPU, minus the median of its model on this node.',
        unit: 'celsius',
        width: 8,
      },
      { '{{uuid}}': againstMedian('gpu_temperature_celsius', '-', ON_THIS_NODE) },
    ),
  )
  .withPanel(
    listing(
      {
        title: 'SM clock against the fleet',
        description: 'Each busy GPU now, as a share of the median of its model. Jobs differ too.',
        unit: 'percentunit',
        width: 8,
      },
      'Share',
      againstMedian('gpu_sm_clock_hertz', '/', { shown: CHOSEN }),
    ),
  )
  .withPanel(reading('SM clock', 'hertz', 'gpu_sm_clock_hertz', 'It drops when the GPU idles.'))
  .withPanel(reading('Memory clock', 'hertz', 'gpu_memory_clock_hertz', "Of the GPU's memory."))
  .withPanel(
    panel('Time slowed down', 'percentunit', 'Share of the time, by cause.', {
      '{{uuid}} {{cause}}': maxBy('uuid, cause', rate('gpu_slowdown_seconds_total', ...CHOSEN)),
    }),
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
  .withPanel(
    panel('Power', 'watt', 'Drawn by the board, and its limit.', {
      '{{uuid}}': ofGpus('gpu_power_watts'),
      '{{uuid}} limit': ofGpus('gpu_power_limit_watts'),
    }),
  )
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
  .withPanel(
    reading(
      'Memory utilisation',
      'percentunit',
      'gpu_memory_utilization_ratio',
      'Share of the time in which memory was read or written.',
    ),
  )
  .withPanel(
    reading(
      'Encoder utilisation',
      'percentunit',
      'gpu_encoder_utilization_ratio',
      'Of the video encoders.',
    ),
  )
  .withPanel(
    reading(
      'Decoder utilisation',
      'percentunit',
      'gpu_decoder_utilization_ratio',
      'Of the video decoders.',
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
      { title: 'Remapped rows and bad pages', description: "In the GPU's lifetime.", unit: 'short', width: 8 },
      { '{{uuid}} {{cause}}{{state}}': `${ofGpus('gpu_remapped_rows', 'cause')} or ${ofGpus('gpu_bad_pages', 'state')}` },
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
    panel('PCIe replays', 'short', 'Packets that were sent again.', {
      '{{uuid}}': maxBy('uuid', rise('gpu_pcie_replays_total', ...CHOSEN)),
    }),
  )
  .withPanel(
    graph(
      { title: 'NVLinks', description: 'Empty for GPUs that have none.', unit: 'short', width: 8 },
      { '{{uuid}} {{state}}': ofGpus('gpu_nvlinks', 'state') },
    ),
  )
  .withPanel(
    panel('NVLink and xGMI errors', 'short', "New ones, over all of a GPU's links.", {
      '{{uuid}} {{kind}}': ['gpu_nvlink_errors_total', 'gpu_xgmi_errors_total'].map((name) => maxBy('uuid, kind', rise(name, ...CHOSEN))).join(' or '),
    }),
  )
  .withPanel(
    panel('NVLink traffic', 'Bps', "Over all of a GPU's links.", {
      '{{uuid}} sent': maxBy('uuid', rate('gpu_nvlink_sent_bytes_total', ...CHOSEN)),
      '{{uuid}} received': maxBy('uuid', rate('gpu_nvlink_received_bytes_total', ...CHOSEN)),
    }),
  )

  .withRow(row('Network'))
  .withPanel(
    panel('Port rate', 'Bps', 'Of each active port.', {
      'InfiniBand {{port}}': ofParts('port', 'infiniband_port_rate_bytes_per_second'),
      'RoCE {{port}}': ofParts('port', 'roce_port_rate_bytes_per_second'),
    }),
  )
  .withPanel(
    panel('Link losses', 'short', 'Of each port.', {
      'InfiniBand {{port}}': maxBy('port', rise('infiniband_port_link_losses_total', ON_NODE)),
      'RoCE {{port}}': maxBy('port', rise('roce_port_link_losses_total', ON_NODE)),
    }),
  )
  .withPanel(
    panel('Port errors', 'short', 'New ones, of each port.', {
      'InfiniBand {{port}} {{kind}}': maxBy(
        'port, kind',
        rise('infiniband_port_errors_total', ON_NODE),
      ),
      'RoCE {{port}} {{kind}}': maxBy('port, kind', rise('roce_port_errors_total', ON_NODE)),
    }),
  )
  .withPanel(
    panel("Adapters' PCIe links", 'short', 'Like adapters should agree.', {
      '{{device}} lanes': ofParts('device', 'network_adapter_pcie_link_width_lanes'),
      '{{device}} generation': ofParts('device', 'network_adapter_pcie_link_generation'),
    }),
  )
  .withPanel(
    panel("Adapters' PCIe errors", 'short', 'New ones, of each adapter.', {
      '{{device}} {{severity}}': maxBy(
        'device, severity',
        rise('network_adapter_pcie_errors_total', ON_NODE),
      ),
    }),
  )

  .withRow(row('The server'))
  .withPanel(
    panel('Fans', 'rotrpm', 'Empty where no fan is observed.', {
      '{{sensor}}': ofParts('sensor', 'fan_speed_rpm'),
    }),
  )
  .withPanel(
    panel('Power supplies', 'watt', 'Like supplies share the load.', {
      '{{sensor}}': ofParts('sensor', 'power_supply_watts'),
    }),
  )
  .withPanel(
    panel('Failed fans and power supplies', 'short', '1 while the sensor shows a failure.', {
      'fan {{sensor}}': ofParts('sensor', 'fan_failed'),
      'supply {{sensor}}': ofParts('sensor', 'power_supply_failed'),
      'no spare fan: {{sensor}}': ofParts('sensor', 'fan_redundancy_lost'),
      'no spare supply: {{sensor}}': ofParts('sensor', 'power_redundancy_lost'),
    }),
  )
  .withPanel(
    panel('Main memory errors', 'short', 'Of each DIMM, since the boot.', {
      '{{dimm}} {{severity}}': ofParts('dimm, severity', 'memory_errors_total'),
    }),
  )
  .withPanel(
    panel('Disks missing from RAID', 'short', 'Of each software array.', {
      '{{array}}': ofParts('array', 'raid_missing_disks'),
    }),
  );

import { expect, test } from 'vitest';
import { afterReadings } from '../support/cluster.ts';
import { standaloneHost } from '../support/standalone.ts';

const MIB = 2 ** 20;
const OFTEN = { checkInterval: '200ms', linkCheckInterval: '200ms' };
const UNDER_LOAD = {
  nvlinks: '11',
  'clocks.current.sm': '1755',
  'enforced.power.limit': '650.00',
  'utilization.gpu': '57',
  'utilization.memory': '29',
  'utilization.encoder': '7',
  'utilization.decoder': '[N/A]',
  'memory.used': '19818',
  'clocks_event_reasons_counters.sw_power_cap': '2500000',
  'Replays Since Reset': '174',
  'Link 0 CRC Errors': '5',
  'Link 1 CRC Errors': '6',
  'Link 0 Data Tx': '1024',
  'Link 1 Data Tx': '2048',
  'Link 1 Data Rx': '4096',
};

async function busyHost(flags) {
  const started = await standaloneHost({ ...OFTEN, ...flags });
  for (const reading of Object.entries(UNDER_LOAD))
    started.host.setReading(started.uuid, ...reading);
  await started.agent.start();
  return started;
}

async function valuesOf(agent, prefix, isWanted) {
  const all = (await agent.allSeries()).filter(
    ({ name, labels }) => name.startsWith(prefix) && isWanted(labels),
  );
  const keyOf = ({ name, labels: { cause, kind } }) =>
    [name.slice(prefix.length), cause ?? kind].filter(Boolean).join(' ');
  return Object.fromEntries(all.map((series) => [keyOf(series), series.value]));
}

test("clocks, limits and link counters are exported in base units, and dcgm-exporter's names are not", async () => {
  const { agent, uuid } = await busyHost();
  const values = () => valuesOf(agent, 'gpuwarden_gpu_', (labels) => labels.uuid === uuid);
  await expect.poll(values).toMatchObject({
    sm_clock_hertz: 1755e6,
    memory_clock_hertz: 2619e6,
    power_limit_watts: 650,
    memory_utilization_ratio: 0.29,
    encoder_utilization_ratio: 0.07,
    'slowdown_seconds_total sw_power_cap': 2.5,
    pcie_replays_total: 174,
    'nvlink_errors_total crc': 11,
    'nvlink_errors_total replay': 0,
    nvlink_sent_bytes_total: 3 * MIB,
    nvlink_received_bytes_total: 4 * MIB,
  });
  expect(await values()).not.toHaveProperty('decoder_utilization_ratio');
  expect(await valuesOf(agent, 'DCGM', () => true)).toEqual({});
});

test("--dcgm-metrics gives dcgm-exporter's names, labels and units", async () => {
  const { agent, host, uuid } = await busyHost({ dcgmMetrics: true, node: 'gpu-7' });
  const values = () => valuesOf(agent, 'DCGM_FI_DEV_', ({ UUID }) => UUID === uuid);
  await expect.poll(values).toEqual({
    SM_CLOCK: 1755,
    MEM_CLOCK: 2619,
    GPU_TEMP: 41,
    POWER_USAGE: 69.85,
    GPU_UTIL: 57,
    MEM_COPY_UTIL: 29,
    ENC_UTIL: 7,
    FB_USED: 19818,
    FB_FREE: 81080,
    FB_RESERVED: 479,
    ROW_REMAP_FAILURE: 0,
    CORRECTABLE_REMAPPED_ROWS: 0,
    UNCORRECTABLE_REMAPPED_ROWS: 0,
    PCIE_REPLAY_COUNTER: 174,
    NVLINK_BANDWIDTH_TOTAL: 0,
    XID_ERRORS: 0,
  });

  host.logXid(uuid, 43);
  host.logXid(uuid, 13);
  await expect
    .poll(async () => (await agent.series('DCGM_FI_DEV_XID_ERRORS'))[0])
    .toMatchObject({
      value: 13,
      labels: {
        gpu: '0',
        UUID: uuid,
        pci_bus_id: expect.stringMatching(/^00000000:[0-9A-F]{2}:00\.0$/),
        device: 'nvidia0',
        modelName: expect.stringContaining('NVIDIA'),
        Hostname: 'gpu-7',
        DCGM_FI_DRIVER_VERSION: '590.48.01',
        err_code: '13',
      },
    });
  const text = await (await fetch(`http://${agent.metricsAddress}/metrics`)).text();
  expect(text).toContain('# TYPE DCGM_FI_DEV_PCIE_REPLAY_COUNTER counter');
});

test('a host without NVLinks is not asked for their counters', async () => {
  const { agent, host } = await standaloneHost(OFTEN);
  await agent.start();
  await afterReadings(agent, 'nvlink', 2);
  const calls = host.tree.smiCalls().filter((call) => call.startsWith('nvlink'));
  expect(new Set(calls)).toEqual(new Set(['nvlink -s']));
});

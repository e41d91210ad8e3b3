import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { HostTree } from '../../lab/hardware/host-tree.ts';
import { SimulatedAdapter } from '../../lab/hardware/network-adapter.ts';
import { reasonsOf, scratchFolder } from '../support/cli.ts';
import { judge, judgeFiles } from '../support/judge.ts';
import { queryText } from '../support/made-up-reports.ts';

// Made up.
const ibstat = (...adapters) =>
  adapters
    .map(
      ({ type = 'MT4129', isUp = true, layer = 'Ethernet', card }, place) => `CA 'mlx5_${place}'
\tCA type: ${type}
\tNumber of ports: 1
\tSystem image GUID: 0x${card ?? place}
\tPort 1:
\t\tState: ${isUp ? 'Active' : 'Down'}
\t\tPhysical state: ${isUp ? 'LinkUp' : 'Disabled'}
\t\tRate: ${isUp ? 400 : 40}
\t\tBase lid: 0
\t\tLink layer: ${layer}
`,
    )
    .join('');
const DOWN = { isUp: false };
const IB = { layer: 'InfiniBand' };

test.each([
  ['one of four like cards is down', [{}, {}, {}, DOWN], ['RocePortDown']],
  ['the same on InfiniBand', [IB, IB, IB, { ...IB, ...DOWN }], ['InfinibandPortNotUp']],
  ['half of the cards have no cable', [{}, {}, DOWN, DOWN], []],
  ["a card's second port has no cable", [{}, {}, {}, { ...DOWN, card: 2 }], []],
  ['a card of another model has no cable', [{}, {}, {}, { ...DOWN, type: 'MT4125' }], []],
])('ibstat: %s', async (_, adapters, reasons) => {
  const verdict = await judge(ibstat(...adapters));
  expect([verdict.exitCode, reasonsOf(verdict)]).toEqual([0, reasons]);
});

test('virtual functions in ibstat count only where there is nothing else', async () => {
  const virtual = { type: 'MT4126' };
  expect((await judge(ibstat({}, virtual, virtual))).rdma.rocePorts).toHaveLength(1);
  expect((await judge(ibstat(virtual, virtual))).rdma.rocePorts).toHaveLength(2);
});

test('ibstat is read before and after nvidia-smi -q in one file', async () => {
  for (const parts of [
    [queryText({}), ibstat({}, {})],
    [ibstat({}, {}), queryText({})],
  ]) {
    const verdict = await judge(parts.join('$ next\n'));
    expect(verdict).toMatchObject({ exitCode: 0, gpus: [{ health: 'Healthy' }] });
    expect(verdict.rdma.rocePorts).toHaveLength(2);
  }
});

test('ibstat that is cut short cannot pass for healthy', async () => {
  const { exitCode, findings } = await judge(ibstat({}, {}).slice(0, -30));
  expect([exitCode, findings[0].message]).toEqual([3, expect.stringMatching(/mlx5_1 are cut/)]);
});

test('nor can ibstat that has given up at an adapter', async () => {
  const panic = "ibpanic: [7] main: stat of IB device 'mlx5_1' failed: No such file or directory\n";
  const { exitCode, findings } = await judge(ibstat({}) + panic);
  expect([exitCode, findings[0].message]).toEqual([3, expect.stringMatching(/stopped at mlx5_1/)]);
});

test('rdma link tells InfiniBand from RoCE, and the JSON of ip link is not taken for it', async () => {
  const text = `link mlx5_0/1 subnet_prefix fe80:0000:0000:0000 lid 65535 sm_lid 0 lmc 0 state INIT physical_state LINK_UP
link mlx5_1/1 state ACTIVE physical_state LINK_UP netdev eth1\n`;
  const json = [
    { ifname: 'mlx5_0', port: 1, lid: 65535, state: 'INIT', physical_state: 'LINK_UP' },
    { physical_state: 'LINK_UP', state: 'ACTIVE', port: 1, ifname: 'mlx5_1' },
  ];
  for (const output of [text, JSON.stringify(json), JSON.stringify(json, null, 4)])
    expect(await judge(output)).toMatchObject({
      findings: [{ reason: 'InfinibandPortNotUp' }],
      rdma: { rocePorts: [{ name: 'mlx5_1/1', isActive: true }] },
    });
  expect((await judge(JSON.stringify([json[1], { ...json[0], ifname: '' }]))).exitCode).toBe(3);
  expect((await judge('[{"ifname":"eth0","operstate":"UP"}]')).exitCode).toBe(3);
});

test("the manual's listing of sysfs shows a missing GID, a narrow link and a dead adapter", async () => {
  const tree = new HostTree(scratchFolder());
  const adapters = [0, 1, 2, 3].map((n) => new SimulatedAdapter(tree, `mlx5_${n}`, `a${n}`));
  for (const adapter of adapters) adapter.write('uevent', `PCI_SLOT_NAME=${adapter.pciAddress}`);
  const look = async () => {
    const command = 'grep -rs . */{ports,hca_type} */device/{uevent,*_link_*,../max_link_*}';
    const cwd = tree.path('sys/class/infiniband');
    return judge((await execa('bash', ['-c', command], { cwd })).stdout);
  };
  expect(await look()).toMatchObject({ exitCode: 0, findings: [] });
  adapters[0].setAddress(undefined);
  adapters[1].write('current_link_width', 4);
  adapters[2].stopAnswering();
  expect(await look()).toMatchObject({
    exitCode: 1,
    findings: [
      { reason: 'RoceGidMissing', message: expect.stringContaining('mlx5_0/1 has') },
      { reason: 'NetworkAdapterLost', message: expect.stringContaining('mlx5_2 (0000:a2:00.0)') },
      { reason: 'NetworkPcieNarrow', message: expect.stringContaining('mlx5_1 (0000:a1:00.0)') },
    ],
  });
});

const folder = join(
  process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../shared/samples'),
  'infiniband',
);
const isPresent = existsSync(folder);
if (!isPresent) console.warn(`Skipping the tests on real adapters: ${folder} does not exist.`);

// prettier-ignore
const SAMPLES = [
  [['h100-node.sysfs.txt', 'h100-node.hw-counters.sysfs.txt'], {}],
  [['a100-nic-pcie-slow.pci-sysfs.txt'], { NetworkPcieSlow: /adapter mlx5_6 \(0000:8d:00.0\) runs at generation 3, and should be at generation 4$/ }],
  [['a100-two-init.pci-sysfs.txt'], { InfinibandPortNotUp: /port mlx5_6\/1 \(INIT, LinkUp\), mlx5_8\/1 \(INIT, LinkUp\) is/ }],
  [['ionic-rdma-link.json'], {}],
  [['roce-two-down.ibstat.txt'], { RocePortDown: /^10 of 12 .*mlx5_11\/1 \(Down, Polling\), mlx5_5\/1 \(Down, Disabled\)$/ }],
];

describe.skipIf(!isPresent)('real adapters', () => {
  test.each(SAMPLES)('%j', async (names, expected) => {
    expect(await judgeFiles(names.map((name) => join(folder, name)))).toMatchObject({
      exitCode: 0,
      findings: Object.entries(expected).map(([reason, pattern]) => ({
        reason,
        message: expect.stringMatching(pattern),
      })),
    });
  });
});

// Made-up adapters in a made-up sysfs, read and judged as an agent does.
import { describe, expect, test } from 'vitest';
import { RdmaSysfs } from '../../adapters/host/infiniband.ts';
import { NodeChecks } from '../../agent/host/node-checks.ts';
import { HostTree } from '../../lab/hardware/host-tree.ts';
import { SimulatedAdapter } from '../../lab/hardware/network-adapter.ts';
import { knownNetworkSchema } from '../../model/resources/known-network.ts';
import { scratchFolder } from '../support/cli.ts';

const IB = { linkLayer: 'InfiniBand' };
const ORDINARY = { gigabits: 25, model: 'MT4127' };
const UNCABLED = { isCabled: false };

function server(specs, expectations = {}) {
  const tree = new HostTree(scratchFolder());
  const adapters = specs.map(
    (spec, place) => new SimulatedAdapter(tree, `mlx5_${place}`, `a${place}`, spec),
  );
  const settings = { errorWindow: 600_000, pcieErrorLimit: 100, ...expectations };
  const onError = (_, error) => expect.unreachable(String(error));
  const host = { runnerOptions: { settings, graceMs: () => 0, onError }, isSettling: false };
  const sysfs = new RdmaSysfs();
  let checks = new NodeChecks(host, {});
  const read = () => sysfs.read(tree.root);
  return {
    ...{ tree, adapters, read },
    async look() {
      checks.record({ rdma: await read() }, performance.now());
      return checks.runner.observations.map(({ reason, message }) => `${reason}: ${message}`);
    },
    restart({ isReboot = false, known = checks.network.known } = {}) {
      const findings = checks.runner.observations;
      const stored = { ...knownNetworkSchema.parse(JSON.parse(JSON.stringify(known))), findings };
      checks = new NodeChecks(host, { stored, restored: isReboot ? undefined : stored });
    },
  };
}

const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

// prettier-ignore
const FAULTS = [
  ['a port that drops', {}, (a) => a.setLink(false), /^RocePortDown: 0 of 1 .*mlx5_0\/1 \(DOWN, Disabled\)$/],
  ['a lower rate', {}, (a) => a.setLink(true, 50), /^RocePortSlow: .*mlx5_0\/1 runs at 50 Gb\/s, and has run at 400$/],
  ['a lost address', {}, (a) => a.setAddress(undefined), /^RoceGidMissing: RoCE port mlx5_0\/1 /],
  ["only a pod's address", {}, (a) => a.setAddress(4, 'net1'), /^RoceGidMissing/],
  ['a slot that is empty', {}, (a) => a.leaveBus(), /^NetworkAdapterLost: Adapter mlx5_0 \(0000:a0:00.0\) has left the PCI bus$/],
  ['all ones', IB, (a) => a.stopAnswering(), /^NetworkAdapterLost: Adapter mlx5_0 \(0000:a0:00.0\) does not answer$/],
  ['all ones, and no RDMA device', {}, (a) => (a.stopAnswering(), a.unloadDriver()), /^NetworkAdapterLost: .* does not answer$/],
  ['fewer lanes', IB, (a) => a.write('current_link_width', 8), /^NetworkPcieNarrow: .*mlx5_0 .* x8, and should be at x16$/],
  ['a slower bus', {}, (a) => a.write('current_link_speed', '8 GT/s'), /^NetworkPcieSlow: .*generation 3, .* 5$/],
];

// prettier-ignore
const GROWTH = [
  ['flaps', {}, (a) => a.flap(3), /^RocePortFlapping: RoCE port mlx5_0\/1 /],
  ['symbol errors', IB, (a) => a.writePort('counters/symbol_error', 100), /^NetworkPortErrors: .*mlx5_0\/1 \(symbol_error\)$/],
  ['receive errors', {}, (a) => a.writePort('counters/port_rcv_errors', 500), /^NetworkPortErrors: .*\(port_rcv_errors\)$/],
  ['correctable AER errors', {}, (a) => a.setPcieErrors(100, 0), /^NetworkPcieErrors: .*mlx5_0 .* had correctable/],
  ['an uncorrectable AER error', IB, (a) => a.setPcieErrors(0, 1), /^NetworkPcieErrors: .* had uncorrectable/],
];

// prettier-ignore
const HARMLESS = [
  ['a port with no cable', UNCABLED, (a) => a.flap(1)],
  ['an unused adapter that is taken out', UNCABLED, (a) => a.leaveBus()],
  ['an ordinary port that drops and flaps', ORDINARY, (a) => (a.setLink(false), a.flap(5))],
  ['an ordinary port that loses its address', ORDINARY, (a) => a.setAddress(undefined)],
  ['an ordinary adapter that is taken out', ORDINARY, (a) => a.leaveBus()],
  ["a VM's virtual function that its host takes away", { model: 'MT4126' }, (a) => a.leaveBus()],
  ['a virtual function that drops', {}, (a) => (a.write('physfn', ''), a.setLink(false))],
  ['an unloaded driver', IB, (a) => a.unloadDriver()],
  ['a new name', {}, (a) => (a.unloadDriver(), a.loadDriver('rocep160s0'))],
  ['a move into a pod', {}, (a) => a.moveIntoPod()],
  ['a GID in another slot, behind a gap', {}, (a) => a.setAddress(28)],
  ['two flaps', {}, (a) => a.flap(2)],
  ['a few errors', IB, (a) => (a.writePort('counters/symbol_error', 99), a.setPcieErrors(99, 0))],
  ['the errors of a cable being plugged', IB, (a) => (a.flap(1), a.writePort('counters/symbol_error', 65535))],
  ['congestion', {}, (a) => a.writePort('hw_counters/packet_seq_err', 1e6)],
  ['a link that a hypervisor hides', {}, (a) => (a.write('current_link_width', 0), a.write('current_link_speed', 'Unknown'))],
];

describe('against its own past', () => {
  test.each(FAULTS)('%s is found, also if no agent ran meanwhile', async (_, spec, cause, said) => {
    for (const isRestarted of [false, true]) {
      const { adapters, look, restart } = server([spec]);
      expect(await look()).toEqual([]);
      if (isRestarted) restart();
      cause(adapters[0]);
      expect(await look()).toEqual(matching(said));
      expect(await look()).toEqual(matching(said));
    }
  });

  test.each(GROWTH)('%s count as growth, and not as an old total', async (_, spec, cause, said) => {
    const { adapters, look, restart } = server([spec]);
    await look();
    cause(adapters[0]);
    expect(await look()).toEqual(matching(said));
    restart();
    expect([...(await look()), ...(await look())]).toEqual([]);
  });

  test.each(HARMLESS)('%s is no finding', async (_, spec, change) => {
    const { adapters, look } = server([spec, {}]);
    await look();
    change(adapters[0]);
    expect(await look()).toEqual([]);
  });

  test('a slow Ethernet port counts once it has carried RDMA', async () => {
    const { adapters, look } = server([ORDINARY]);
    adapters[0].writePort('counters/port_rcv_packets', 12);
    await look();
    adapters[0].setLink(false);
    expect(await look()).toEqual(matching(/^RocePortDown/));
  });

  test('a port that comes back from a pod, down and with no address, is no finding', async () => {
    const { adapters, look } = server([{}]);
    await look();
    adapters[0].moveIntoPod();
    await look();
    adapters[0].returnFromPod();
    expect(await look()).toEqual([]);
  });

  test("a port with no cable that gets an active port's name is not down", async () => {
    const { adapters, look } = server([IB, { ...IB, ...UNCABLED }]);
    await look();
    for (const adapter of adapters) adapter.unloadDriver();
    adapters.forEach((adapter, place) => adapter.loadDriver(`mlx5_${1 - place}`));
    expect(await look()).toEqual([]);
  });

  test('ports that an older release stored by name alone are still known', async () => {
    const { look, restart } = server([{ ...IB, ...UNCABLED }]);
    restart({ known: { infinibandPorts: [{ name: 'mlx5_0/1', gigabits: 400 }] } });
    expect(await look()).toEqual(matching(/^InfinibandPortDown/));
    expect(await look()).toEqual(matching(/^InfinibandPortDown/));
  });

  test('a lost adapter stays lost over a reboot, until another takes its place', async () => {
    const { tree, adapters, look, restart } = server([IB, IB]);
    await look();
    adapters[0].leaveBus();
    await look();
    restart({ isReboot: true });
    expect(await look()).toEqual(matching(/^NetworkAdapterLost/));
    new SimulatedAdapter(tree, 'mlx5_0', 'b0', IB);
    expect(await look()).toEqual([]);
  });
});

describe('with no past', () => {
  test('one port lacks the GID that its likes have, but not when all lack it', async () => {
    const { adapters, look, restart } = server([{}, {}, {}]);
    adapters[0].setAddress(undefined);
    expect(await look()).toEqual(matching(/^RoceGidMissing: RoCE port mlx5_0\/1 has/));
    for (const adapter of adapters) adapter.setAddress(undefined);
    restart({ isReboot: true });
    expect(await look()).toEqual([]);
  });

  test('one link is narrower than its likes, but not when the slot is wired so', async () => {
    const { adapters, look } = server([IB, IB, IB]);
    adapters[0].write('current_link_width', 8);
    expect(await look()).toEqual(matching(/^NetworkPcieNarrow: [^,]*mlx5_0 [^,]*, [^,]*$/));
    adapters[0].write('../max_link_width', 8);
    expect(await look()).toEqual([]);
  });

  test('a port with a link but no subnet manager has a reason of its own', async () => {
    const { adapters, look } = server([IB]);
    adapters[0].writePort('state', '2: INIT');
    expect(await look()).toEqual(matching(/^InfinibandPortNotUp: .*mlx5_0\/1 \(INIT, LinkUp\)/));
  });

  test('an agent takes the only port that is down for one with no cable', async () => {
    expect(await server([{}, {}, {}, UNCABLED]).look()).toEqual([]);
  });
});

describe('expectations', () => {
  test('each counts only its own kind of port', async () => {
    const expected = { expectedInfinibandPorts: 2, expectedRocePorts: 2 };
    expect(await server([IB, {}, UNCABLED], expected).look()).toEqual([
      'InfinibandPortDown: 1 of 2 InfiniBand ports are active',
      'RocePortDown: 1 of 2 RoCE ports are active; down: mlx5_2/1 (DOWN, Disabled)',
    ]);
  });

  test('one that is met accepts what is unplugged, taken out or has no address', async () => {
    const { adapters, look } = server([{}, {}, {}, {}], { expectedRocePorts: 1 });
    await look();
    adapters[0].setLink(false);
    adapters[1].leaveBus();
    adapters[2].setAddress(undefined);
    expect(await look()).toEqual([]);
  });
});

describe('what is not read again', () => {
  test('a counter that has never answered, unlike one that failed once', async () => {
    const { adapters, read } = server([IB]);
    const errors = async (values) => {
      for (const [kind, value] of Object.entries(values))
        adapters[0].writePort(`counters/${kind}`, value);
      return (await read()).infinibandPorts[0].errors;
    };
    await errors({ symbol_error: 'N/A (no PMA)' });
    await errors({ port_rcv_errors: 'N/A (no PMA)' });
    expect(await errors({ symbol_error: 1, port_rcv_errors: 2 })).toMatchObject({
      symbol_error: undefined,
      port_rcv_errors: 2,
    });
  });

  test('the far slots of a table that is known to lack a GID', async () => {
    const { adapters, read } = server([{}]);
    const hasGidIn = async (slot) => {
      adapters[0].setAddress(slot);
      return (await read()).rocePorts[0].hasGid;
    };
    expect([await hasGidIn(undefined), await hasGidIn(28), await hasGidIn(4)]).toEqual([
      false,
      false,
      true,
    ]);
  });
});

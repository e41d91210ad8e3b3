// What only one fabric has.
import { describe, expect, test } from 'vitest';
import { FABRIC_MODEL } from '../../../lab/fabrics/pool.ts';
import { TestCluster } from '../../support/cluster.ts';
import { fabricClient } from '../../support/fabric-client.ts';

const cluster = new TestCluster();

describe('FM', () => {
  test('renews a token that is about to expire', async () => {
    const { server, fabric, lines } = await fabricClient(cluster, 'FM');
    server.tokenLifeSeconds = 20;
    await fabric.probe();
    server.tokenLifeSeconds = 300;
    await fabric.probe();
    await fabric.probe();
    expect(lines).toHaveLength(2);
  });

  test('a refusal has ended the call, whatever shape its message has', async () => {
    const { server, fabric, machine } = await fabricClient(cluster, 'FM');
    await expect(fabric.attach(machine, 'no such model', {})).rejects.toMatchObject({
      outcome: 'Answered',
      message: expect.stringContaining('HTTP 404'),
    });
    server.intercept = (_, response) =>
      response.status(500).json({ status: '500', detail: { code: 'E020001', message: { a: 1 } } });
    await expect(fabric.attach(machine, FABRIC_MODEL, {})).rejects.toMatchObject({
      outcome: 'Answered',
      message: expect.stringContaining('E020001 {"a":1}'),
    });
  });

  test('a change is cut off after the call timeout, and is then unclear', async () => {
    const variables = { GPUWARDEN_FABRIC_CALL_TIMEOUT: '1s' };
    const { server, attach } = await fabricClient(cluster, 'FM', { variables });
    server.changeTimeMs = 2500;
    await expect(attach()).rejects.toMatchObject({
      outcome: 'Unclear',
      message: expect.stringContaining('within 1s'),
    });
  });

  test('a detach that could destroy a machine is never sent', async () => {
    const { server, fabric } = await fabricClient(cluster, 'FM');
    for (const machine of ['m1?', 'm1#', 'm1/..', ''])
      await expect(fabric.detach(machine, 'x')).rejects.toMatchObject({ outcome: 'NotSent' });
    expect(server.tokens.size).toBe(0);
  });
});

describe('CM', () => {
  test('respects the spec, and never builds a total on a machine that has changed', async () => {
    const { server, fabric, machine, hardware } = await fabricClient(cluster, 'CM');
    const before = await fabric.readMachine(machine);
    await expect(fabric.offers(machine, 'A30', before)).rejects.toThrow(
      `no resource spec for model A30; it has: ${FABRIC_MODEL}`,
    );
    const gpu = server.pool.attach(hardware);
    await expect(fabric.offers(machine, FABRIC_MODEL, before)).rejects.toMatchObject({
      problem: 'Busy',
    });
    server.pool.slots = 1;
    await expect(
      fabric.offers(machine, FABRIC_MODEL, await fabric.readMachine(machine)),
    ).rejects.toMatchObject({ problem: 'NoRoom' });

    server.statuses.set(gpu, 'ADD_QUEUED');
    expect((await fabric.readMachine(machine)).busyWith).toContain('ADD_QUEUED');
  });

  test('names the link of the OpenShift chain that is broken', async () => {
    const { fabric, node } = await fabricClient(cluster, 'CM');
    const host = `host-${node.metadata.name}`;
    const kubectl = (...args) => cluster.kubectl(['-n', 'openshift-machine-api', ...args]);
    await kubectl('annotate', 'baremetalhost', host, 'cluster-manager.cdi.io/machine-');
    await expect(fabric.machineOf(node)).rejects.toThrow(
      `${host} lacks the annotation cluster-manager.cdi.io/machine`,
    );
    await kubectl('delete', 'baremetalhost', host);
    await expect(fabric.machineOf(node)).rejects.toThrow(
      `the BareMetalHost openshift-machine-api/${host} does not exist`,
    );
  });

  test('says how to map a node that has neither a Machine nor a provider id', async () => {
    const { fabric } = await fabricClient(cluster, 'CM');
    await expect(fabric.machineOf({ metadata: { name: 'plain' }, spec: {} })).rejects.toThrow(
      /lacks the annotation .* spec.providerID .* gpuwarden.dev\/machine=/,
    );
  });

  test('FM maps nodes the same way when it is given a cluster', async () => {
    const { fabric, node, machine } = await fabricClient(cluster, 'CM', {
      variables: { FTI_CDI_API_TYPE: 'FM' },
    });
    expect(await fabric.machineOf(node)).toBe(machine);
  });
});

describe('NEC', () => {
  test.each([
    ['IN_PROGRESS', 'Running'],
    ['FAILED', 'Failed'],
    ['SUSPENDED', 'Stuck'],
    ['PONDERING', 'Stuck'],
  ])('a job that is %s counts as %s', async (status, state) => {
    const { server, fabric, machine, attach, settled } = await fabricClient(cluster, 'NEC');
    const call = await attach();
    await settled(1);
    expect(await fabric.progressOf(machine, call)).toBeUndefined();
    server.jobs[0].status = status;
    expect(await fabric.progressOf(machine, call)).toMatchObject({ state });
    expect(Boolean((await fabric.readMachine(machine)).busyWith)).toBe(state !== 'Failed');
  });
});

describe('Redfish', () => {
  test('offers only healthy blocks of its zone, from every page, and removes nothing but a GPU', async () => {
    const { server, fabric, machine, hardware } = await fabricClient(cluster, 'Redfish');
    const [sick, far, ...good] = server.pool.gpus;
    sick.opStatus = '1';
    server.inOtherZone.add(far);
    expect(await fabric.offers(machine, FABRIC_MODEL)).toEqual(
      good.map(({ id }) => ({ device: expect.stringContaining(id) })),
    );
    const computeBlock = `/redfish/v1/CompositionService/ResourceBlocks/cpu-${hardware}`;
    await expect(fabric.detach(machine, computeBlock)).rejects.toThrow('is not a block of one GPU');
  });

  test('names the zone of a free GPU that the machine cannot reach', async () => {
    const { server, fabric, machine } = await fabricClient(cluster, 'Redfish');
    for (const gpu of server.pool.gpus) server.inOtherZone.add(gpu);
    await expect(fabric.offers(machine, FABRIC_MODEL)).rejects.toMatchObject({
      problem: 'PoolEmpty',
      message: expect.stringMatching(/free \(4\) are in another zone: \S+ResourceZones\/2$/),
    });
    expect(await fabric.freeCount(machine, FABRIC_MODEL)).toBe(0);
  });

  test("skips a malformed block and logs it once, unless it is the machine's own", async () => {
    const { server, fabric, machine, hardware, lines } = await fabricClient(cluster, 'Redfish');
    const [odd, ...good] = server.pool.gpus;
    server.malformed.add(odd);
    expect(await fabric.offers(machine, FABRIC_MODEL)).toHaveLength(good.length);
    server.pool.gpus.length = 1;
    await expect(fabric.offers(machine, FABRIC_MODEL)).rejects.toMatchObject({
      problem: 'PoolEmpty',
      message: expect.stringMatching(`cannot be read .*${odd.id}`),
    });
    expect(lines.filter((line) => line.includes(odd.id))).toEqual([
      expect.stringMatching(/ResourceBlockType.*Reserved/),
    ]);

    server.pool.attach(hardware, odd);
    await expect(fabric.readMachine(machine)).rejects.toThrow(`${odd.id}: ResourceBlockType`);
  });

  test('does not take a service that hangs up for an empty pool', async () => {
    const { server, fabric, machine } = await fabricClient(cluster, 'Redfish');
    server.intercept = ({ path }, { socket }) =>
      server.pool.gpus.some(({ id }) => path.includes(id)) && socket.destroy();
    await expect(fabric.offers(machine, FABRIC_MODEL)).rejects.toMatchObject({
      problem: undefined,
      message: expect.stringContaining('the fabric manager at'),
    });
  });

  test('beside a system that cannot be read, a UUID finds a node and a name does not', async () => {
    const { server, fabric, node, machine, hardware } = await fabricClient(cluster, 'Redfish');
    server.pool.machines.set('odd', server.pool.machines.get(hardware));
    server.intercept = ({ path }, response) => path.endsWith('/odd') && response.json({ Name: 7 });
    expect(await fabric.machineOf(node)).toBe(machine);
    await expect(fabric.machineOf({ metadata: { name: hardware } })).rejects.toThrow(
      /cannot read .*Systems\/odd/,
    );
  });

  test.each(['Redfish', 'Sunfish'])(
    'on %s, a change from a stale reading is refused',
    async (kind) => {
      const { server, hardware, attach } = await fabricClient(cluster, kind);
      server.intercept = ({ method, path }) => {
        if (method !== 'GET' && path.includes('Systems'))
          server.pool.attach(hardware, server.pool.gpus.at(-1));
        return false;
      };
      await expect(attach()).rejects.toMatchObject({ outcome: 'Answered', problem: 'Busy' });
      expect(server.changes).toEqual([]);
    },
  );

  test('follows a link to another host on its own host, and logs out', async () => {
    const { server, fabric, machine } = await fabricClient(cluster, 'Redfish');
    const paths = [];
    server.intercept = ({ path }) => void paths.push(path);
    // The lab's own API server stands for a host that must not get the token.
    await fabric.progressOf(machine, { job: `${cluster.lab.cluster.server}/monitor` });
    expect([paths.at(-1), server.tokens.size]).toEqual(['/monitor', 1]);
    await fabric.close();
    expect(server.tokens.size).toBe(0);
  });

  test('finds a system by a UUID in the other byte order, or by name', async () => {
    const { server, fabric, node, hardware } = await fabricClient(cluster, 'Redfish');
    server.pool.machines.set(
      '00112233-4455-6677-8899-aabbccddeeff',
      server.pool.machines.get(hardware),
    );
    const status = { nodeInfo: { systemUUID: '33221100-5544-7766-8899-aabbccddeeff' } };
    expect(await fabric.machineOf({ ...node, status })).toContain('00112233');
    expect(await fabric.machineOf({ metadata: { name: hardware } })).toContain(hardware);
    await expect(fabric.machineOf({ metadata: { name: 'Composed system' } })).rejects.toThrow(
      'more than one',
    );
  });
});

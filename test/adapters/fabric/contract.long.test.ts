// What the reconciler relies on, held against every fabric's client and its simulator.
import { describe, expect, test } from 'vitest';
import { FABRIC_MODEL } from '../../../lab/fabrics/pool.ts';
import { TestCluster } from '../../support/cluster.ts';
import { fabricClient } from '../../support/fabric-client.ts';

const cluster = new TestCluster();

const VARIANTS = [
  { name: 'FM', kind: 'FM', logsIn: true },
  { name: 'CM', kind: 'CM', logsIn: true },
  {
    name: 'CM that counts on completion',
    kind: 'CM',
    logsIn: true,
    with: { countsOnAcceptance: false },
  },
  { name: "NEC's product", kind: 'NEC' },
  { name: 'open-source CDIM', kind: 'NEC', with: { hasAdapters: false } },
  { name: 'Redfish', kind: 'Redfish', logsIn: true },
  { name: 'Redfish without sessions', kind: 'Redfish', with: { hasSessions: false } },
  { name: 'Sunfish', kind: 'Sunfish' },
];

const emptied = (value) => {
  if (Array.isArray(value)) return [];
  if (typeof value !== 'object' || !value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, emptied(inner)]));
};

const extended = (value) => {
  if (Array.isArray(value)) return value.map(extended);
  if (typeof value !== 'object' || !value) return value;
  const entries = Object.entries(value).map(([key, inner]) => [key, extended(inner)]);
  return { ...Object.fromEntries(entries), addedInVersion9: { list: [null] } };
};

function rewriteReads(server, rewrite) {
  server.intercept = ({ method }, response) => {
    const send = response.json.bind(response);
    if (method === 'GET') response.json = (body) => send(rewrite(body));
    return false;
  };
}

describe.each(VARIANTS)('$name', ({ kind, logsIn, with: traits }) => {
  const setUp = (options = {}) =>
    fabricClient(cluster, kind, { prepare: (server) => Object.assign(server, traits), ...options });

  test('finds a machine, adds one GPU at a time, and removes the one that is named', async () => {
    const { server, fabric, node, machine, hardware, attach, settled } = await setUp();
    await fabric.probe();
    expect(await fabric.machineOf(node)).toBe(machine);
    const stranger = { metadata: { name: 'stranger' }, spec: { providerID: 'aws://i-1' } };
    await expect(fabric.machineOf(stranger)).rejects.toThrow(/providerID|annotat/);

    await attach();
    await settled(1);
    await attach();
    const [first, second] = await settled(2);
    const [one, other] = server.pool.attachedTo(hardware);
    expect(first).toEqual({
      id: expect.stringContaining(one.id),
      uuid: fabric.knowsUuids ? one.card.uuid : undefined,
      model: FABRIC_MODEL,
      health: 'OK',
    });
    await fabric.detach(machine, first.id);
    expect([await settled(1), server.pool.attachedTo(hardware)]).toEqual([[second], [other]]);
  });

  test("passes on the fabric's word on health and power, and calls an odd word unknown", async () => {
    const { server, fabric, machine, hardware, settled } = await setUp();
    for (const opStatus of ['0', '1', '20', 'wobbly'])
      server.pool.attach(hardware).opStatus = opStatus;
    const gpus = await settled(4);
    expect(gpus.map(({ health }) => health)).toEqual(['OK', 'Warning', 'Critical', 'Unknown']);
    expect(gpus[3].remark).toContain('wobbly');
    expect(await fabric.isOff(machine)).toBe(false);
    server.pool.poweredOff.add(hardware);
    expect(await fabric.isOff(machine)).toBe(true);
  });

  test('tells an empty pool, and a machine that is gone', async () => {
    const { server, fabric, machine, hardware } = await setUp();
    server.pool.gpus.length = 0;
    const [offer] = await fabric.offers(machine, FABRIC_MODEL, await fabric.readMachine(machine));
    const problem = offer
      ? await fabric.attach(machine, FABRIC_MODEL, offer).catch((error) => error.problem)
      : 'PoolEmpty';
    expect(problem).toBe('PoolEmpty');

    server.pool.machines.set('another', server.pool.machines.get(hardware)).delete(hardware);
    await expect(fabric.readMachine(machine)).rejects.toMatchObject({ problem: 'NoSuchMachine' });
  });

  test('calls a change unclear if its reply is lost, and never repeats it', async () => {
    const { server, attach, settled } = await setUp();
    for (const [mishap, count] of [
      ['requestLost', 0],
      ['replyLost', 1],
      ['gatewayError', 2],
    ]) {
      server.mishaps.push(mishap);
      await expect(attach()).rejects.toMatchObject({ outcome: 'Unclear' });
      await settled(count);
    }
    expect(server.changes).toHaveLength(3);
  });

  test('sends no change without authority, and no detach without a device', async () => {
    const guardChange = () => expect.unreachable('not the leader');
    const { server, fabric, machine, attach } = await setUp({ guardChange });
    await expect(attach()).rejects.toMatchObject({
      outcome: 'NotSent',
      message: expect.stringContaining('not the leader'),
    });
    await expect(fabric.detach(machine, '')).rejects.toMatchObject({
      outcome: 'NotSent',
      message: expect.not.stringContaining('leader'),
    });
    expect(server.changes).toEqual([]);
  });

  test('sends no change if the Lease is lost while the connection is made', async () => {
    let isLeader = true;
    const guardChange = () => {
      if (!isLeader) throw new Error('not the leader');
      isLeader = false;
    };
    const { server, fabric, machine, attach } = await setUp({ guardChange });
    await expect(attach()).rejects.toMatchObject({
      outcome: 'NotSent',
      message: expect.stringContaining('not the leader'),
    });
    await fabric.readMachine(machine);
    expect(server.changes).toEqual([]);
  });

  test('ignores unknown fields, and never takes a broken reply for an empty machine', async () => {
    const { server, fabric, machine, hardware, settled } = await setUp();
    server.pool.attach(hardware);
    const gpus = await settled(1);
    rewriteReads(server, extended);
    expect(await settled(1)).toEqual(gpus);

    rewriteReads(server, emptied);
    await expect(fabric.readMachine(machine)).rejects.toThrow(/lists no|has no/);
    rewriteReads(server, () => ({ renamed: [] }));
    await expect(fabric.readMachine(machine)).rejects.toThrow(/cannot read|lists no/);
    for (const status of [200, 404, 503]) {
      server.intercept = (_, response) =>
        response.status(status).send('<html><title>Down\nfor repair</title>');
      const error = {
        message: expect.stringContaining('an HTML page (Down for repair)'),
        problem: undefined,
      };
      await expect(fabric.readMachine(machine)).rejects.toMatchObject(error);
      await expect(fabric.probe()).rejects.toMatchObject(error);
    }
  });

  if (!logsIn) return;

  test('shares one token, renews it on a 401, and logs each renewal but no secret', async () => {
    const { server, fabric, lines, attach, settled } = await setUp();
    await Promise.all([fabric.probe(), fabric.probe(), settled(0)]);
    const secrets = [
      server.credentials.password,
      server.credentials.client_secret,
      ...server.tokens,
    ];
    expect([server.tokens.size, lines.length]).toEqual([1, 1]);
    server.intercept = ({ method, path }) => {
      if (method !== 'GET' && !/token|Sessions/.test(path) && lines.length === 1)
        server.tokens.clear();
      return false;
    };
    await attach();
    await settled(1);
    expect([server.changes.length, lines.length]).toEqual([1, 2]);
    for (const secret of [...secrets, ...server.tokens]) expect(lines.join()).not.toContain(secret);
  });

  test('refuses an untrusted certificate, and names a wrong password', async () => {
    const untrusting = await setUp({ variables: { SSL_CERT_FILE: undefined } });
    await expect(untrusting.fabric.probe()).rejects.toThrow(/self.signed certificate/);
    const { server, fabric } = await setUp();
    server.credentials.password = 'changed';
    await expect(fabric.probe()).rejects.toThrow(/HTTP 401: (invalid_grant|cannot log in)/);
  });
});

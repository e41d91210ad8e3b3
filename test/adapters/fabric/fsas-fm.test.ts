import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { parseMachine, toFabricError } from '../../../adapters/fabric/fsas-fm-replies.ts';
import { FsasFabricManager } from '../../../adapters/fabric/fsas-fm.ts';
import { FsasTokens } from '../../../adapters/fabric/fsas-tokens.ts';
import { HttpsEndpoint } from '../../../adapters/fabric/https-endpoint.ts';
import { loopbackCertificate } from '../../../lab/certificate.ts';
import { FabricManager } from '../../../lab/hardware/fabric-manager.ts';
import { FABRIC_MODEL } from '../../../lab/hardware/fabric-pool.ts';
import { HostTree } from '../../../lab/hardware/host-tree.ts';
import { Ports } from '../../../lab/processes/ports.ts';
import { scratchFolder } from '../../support/cli.ts';

async function setUp({
  trust = true,
  password = undefined,
  guardChange = () => {},
  changeTimeoutMs = 30_000,
} = {}) {
  const folder = scratchFolder();
  const ports = await Ports.claim();
  const server = new FabricManager(await loopbackCertificate(folder, 'fabric'), await ports.take());
  server.changeTimeMs = 0;
  server.pool.machines.set('m1', new HostTree(folder));
  server.pool.add(1);
  await server.start();
  onTestFinished(async () => {
    await server.stop();
    ports.release();
  });

  const lines = [];
  const endpoint = new HttpsEndpoint(
    `https://${server.endpoint}`,
    trust ? server.certificate.certFile : undefined,
  );
  const credentials = async () => ({
    ...server.credentials,
    password: password ?? server.credentials.password,
  });
  const tokens = new FsasTokens(
    endpoint,
    credentials,
    pino({}, { write: (line) => lines.push(line) }),
  );
  const fabric = new FsasFabricManager({
    endpoint,
    tokens,
    tenant: server.tenant,
    changeTimeoutMs,
    guardChange,
  });
  return { server, fabric, lines };
}

test('attaches, reads and detaches with one token, and logs no secret', async () => {
  const { server, fabric, lines } = await setUp();
  const [{ id, card }] = server.pool.gpus;
  const device = { id, uuid: card.uuid, model: FABRIC_MODEL, health: 'OK' };
  await Promise.all([fabric.probe(), fabric.probe()]);
  expect(await fabric.attach('m1', FABRIC_MODEL)).toEqual([device]);
  expect(await fabric.readMachine('m1')).toEqual({ busy: false, gpus: [device] });
  await fabric.detach('m1', id);
  expect((await fabric.readMachine('m1')).gpus).toEqual([]);

  expect([server.tokens.size, lines.length]).toEqual([1, 1]);
  for (const secret of [
    server.credentials.password,
    server.credentials.client_secret,
    ...server.tokens,
  ]) {
    expect(lines.join()).not.toContain(secret);
  }
});

test('renews a token that is about to expire, or that is refused', async () => {
  const { server, fabric, lines } = await setUp();
  server.tokenLifeSeconds = 20;
  await fabric.probe();
  server.tokenLifeSeconds = 300;
  await fabric.probe();
  expect(lines).toHaveLength(2);
  server.tokens.clear();
  await fabric.attach('m1', FABRIC_MODEL);
  expect([lines.length, server.changes.length]).toEqual([3, 1]);
});

test.each([
  ['an untrusted certificate', { trust: false }, /self.signed certificate/],
  ['a wrong password', { password: 'wrong' }, /HTTP 401: invalid_grant/],
  [
    'lost leadership',
    { guardChange: () => expect.unreachable('not the leader') },
    /not the leader/,
  ],
])('with %s, nothing is sent', async (_, options, message) => {
  const { server, fabric } = await setUp(options);
  await expect(fabric.attach('m1', FABRIC_MODEL)).rejects.toMatchObject({
    outcome: 'NotSent',
    message: expect.stringMatching(message),
  });
  expect(server.changes).toEqual([]);
});

test.each(['replyLost', 'requestLost', 'gatewayError'])(
  'after %s the outcome is unclear',
  async (mishap) => {
    const { server, fabric } = await setUp();
    server.mishaps.push(mishap);
    await expect(fabric.attach('m1', FABRIC_MODEL)).rejects.toMatchObject({ outcome: 'Unclear' });
    expect(server.changes).toHaveLength(1);
  },
);

test('a refusal has ended the call', async () => {
  const { fabric } = await setUp();
  await expect(fabric.attach('m1', 'no such model')).rejects.toMatchObject({
    outcome: 'Answered',
    message: expect.stringContaining('HTTP 404'),
  });
});

test.each([
  ['m1?', 'x'],
  ['m1#', 'x'],
  ['m1/..', 'x'],
  ['', 'x'],
  ['m1', ''],
])(
  'a detach from "%s" of "%s", which could destroy or empty a machine, is never sent',
  async (machine, deviceId) => {
    const { server, fabric } = await setUp();
    await expect(fabric.detach(machine, deviceId)).rejects.toMatchObject({ outcome: 'NotSent' });
    expect(server.tokens.size).toBe(0);
  },
);

test('odd replies give a clear error or an unknown health', () => {
  expect(() => parseMachine({ status: 200, json: { data: { machines: [] } } }, 'm1')).toThrow(
    'it lists no machine',
  );
  const resources = ['', '21', 'x'].map((res_op_status) => ({
    res_uuid: 'a',
    res_type: 'gpu',
    res_op_status,
  }));
  const { gpus } = parseMachine(
    { status: 200, json: { data: { machines: [{ resources }] } } },
    'm1',
  );
  expect(gpus.map(({ health }) => health)).toEqual(['Unknown', 'Critical', 'Unknown']);
  expect(
    toFabricError({ status: 500, json: { detail: { code: 'E020001', message: { a: 1 } } } })
      .message,
  ).toContain('E020001 {"a":1}');
});

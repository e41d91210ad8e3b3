import { describe, expect, test } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, FABRICS, fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const flags = { fabricCallTimeout: '1s', retryDelay: '50ms' };

/** Loses the reply to the first call of each kind, after the call has taken effect. Returns the counts. */
function loseEachReplyOnce(fabric) {
  const calls = new Map();
  fabric.intercept = ({ method, path }, response) => {
    const kind = `${method} ${path.replaceAll(/[0-9a-f]{8}[0-9a-f-]*/g, 'ID')}`;
    calls.set(kind, (calls.get(kind) ?? 0) + 1);
    // The client sends a read a second time by itself.
    if (calls.get(kind) <= (method === 'GET' ? 2 : 1))
      response.end = () => response.socket.destroy();
    return false;
  };
  return calls;
}

describe.each(FABRICS)('%s', (kind) => {
  test('with each reply lost once, from the login on, there are exactly the GPUs asked for', async () => {
    const { fabric, controller, changes, ask, expectSettled } = await fabricSetUp(cluster, {
      kind,
      flags,
      isStarted: false,
    });
    const calls = loseEachReplyOnce(fabric);
    await controller.start({ fabricProbeInterval: '200ms' });
    await ask(2);
    await expectSettled(2);
    calls.clear();
    await ask(1);
    await expectSettled(1);
    expect(changes()).toEqual(['attach', 'attach', 'detach']);
  });

  test('lost requests, gateway errors and failed changes are named and retried', async () => {
    const { fabric, changes, ask, expectSettled } = await fabricSetUp(cluster, { kind, flags });
    fabric.mishaps.push('requestLost', 'gatewayError');
    await ask(1);
    await expectSettled(1);
    const [{ metadata }] = await cluster.list('resources');
    await cluster.expectEvent(
      metadata.name,
      'AttachBlocked: .*HTTP 502: an HTML page .Bad Gateway',
    );

    fabric.mishaps.push('requestLost', 'changeFails');
    await ask(0);
    await expectSettled(0);
    await cluster.expectEvent(
      metadata.name,
      'DetachBlocked: DetachFromFabric: .*(did not respond|FAILED|InternalError)',
    );
    expect(changes()).toEqual(['attach', 'attach', 'detach', 'detach', 'detach']);
  });
});

test.each([
  [
    'an HTML page',
    (response) => response.send('<html><h1>Please sign in</h1>'),
    'it is an HTML page \\(Please sign in\\)',
  ],
  ['an empty list', (response) => response.json({ data: { machines: [] } }), 'it lists no machine'],
  [
    'only unknown fields',
    (response) => response.json({ result: {} }),
    'data: Invalid input: expected object',
  ],
])(
  '%s in place of a machine is a clear error, is retried ever more slowly, and detaches nothing',
  async (_, answer, error) => {
    const { fabric, node, changes, ask, expectError, expectResource, expectSettled } =
      await attachedGpus(cluster, 1, { flags });
    fabric.intercept = ({ path }, response) => path.endsWith(node.machine) && answer(response);
    await expectResource({ state: 'Online', error: expect.stringMatching(error) });
    await ask(0);
    await expectError(
      `WaitForFabric: cannot read the fabric manager's reply on machine ${node.machine}: .*${error}`,
    );
    const { status } = await expectResource({
      operation: expect.objectContaining({ failures: 5 }),
    });
    // The waits are at least three quarters of 50, 100, 200, 400 and 800 ms.
    expect(
      Date.parse(status.operation.retryAt) - Date.parse(status.operation.startedAt),
    ).toBeGreaterThan(1160);
    expect([changes(), await cluster.taints(node)]).toEqual([['attach'], []]);
    fabric.intercept = () => false;
    await expectSettled(0);
  },
);

test('an odd health keeps a new GPU out of service, and takes no running one out', async () => {
  const { fabric, node, uuids, ask, expectError, expectResource, expectSettled } =
    await fabricSetUp(cluster, { flags });
  const [gpu] = fabric.pool.gpus;
  gpu.opStatus = '';
  await ask(1);
  await expectError('Check: .* no known health for the device: res_op_status is ""');
  gpu.opStatus = '0';
  await expectSettled(1);
  gpu.opStatus = 'n/a';
  await expectResource({
    state: 'Online',
    error: expect.stringContaining('res_op_status is "n/a"'),
  });
  await cluster.afterFullPass(uuids[0]);
  expect(await cluster.taints(node)).toEqual([]);
});

test('an odd status on CM is named, and nothing is changed meanwhile', async () => {
  const { fabric, changes, ask, expectError, expectSettled } = await attachedGpus(cluster, 1, {
    kind: 'CM',
    flags,
  });
  fabric.statuses.set(fabric.pool.gpus[0], 'LIMBO');
  await ask(2);
  await expectError('busy with a device whose status is "LIMBO"');
  expect(changes()).toEqual(['attach']);
  fabric.statuses.clear();
  await expectSettled(2);
});

test.each([
  ['SUSPENDED', 'is SUSPENDED; resume or cancel it'],
  ['LIMBO', 'has the unknown status "LIMBO"'],
])(
  'a job that is %s on NEC is named, and not repeated until it has ended',
  async (status, error) => {
    const { fabric, changes, ask, expectError, expectSettled } = await fabricSetUp(cluster, {
      kind: 'NEC',
      flags,
    });
    fabric.mishaps.push('changeFails');
    fabric.intercept = () => {
      if (fabric.jobs[0]?.status === 'FAILED') fabric.jobs[0].status = status;
      return false;
    };
    await ask(1);
    await expectError(error);
    expect(changes()).toEqual(['attach']);
    fabric.jobs[0].status = 'CANCELED';
    await expectSettled(1);
  },
);

test('a call that was never sent, since the reply to storing its intent was lost, is not waited for', async () => {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const { ask, expectSettled, changes } = await fabricSetUp(cluster, {
    flags: { kubeconfig, fabricCallTimeout: '1h' },
  });
  const lost = [];
  proxy.onWritten = (request, body) => {
    const kind = request.url.includes('/composableresources/')
      ? JSON.parse(body || '{}').status?.operation?.call?.kind
      : undefined;
    if (!kind || lost.includes(kind)) return;
    lost.push(kind);
    request.socket.destroy();
  };
  for (const size of [1, 0]) {
    await ask(size);
    await expectSettled(size);
  }
  expect([lost, changes()]).toEqual([
    ['Attach', 'Detach'],
    ['attach', 'detach'],
  ]);
});

test('a call that the fabric has refused is not waited for, though the refusal could not be stored', async () => {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const { fabric, ask, expectSettled, changes } = await fabricSetUp(cluster, {
    flags: { ...flags, kubeconfig, fabricCallTimeout: '1h' },
  });
  let failedWrites = 0;
  proxy.intercept = ({ method, url }, response) => {
    const isAfterCall = changes().length === 1 && failedWrites === 0;
    if (!isAfterCall || method === 'GET' || !url.includes('/composableresources/')) return false;
    failedWrites++;
    response.writeHead(503).end();
    return true;
  };
  fabric.mishaps.push('changeFails');
  await ask(1);
  await expectSettled(1);
  expect([failedWrites, changes()]).toEqual([1, ['attach', 'attach']]);
});

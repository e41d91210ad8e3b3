import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { gpuwarden, scratchFile } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { leaveResource } from '../support/upstream.ts';

const cluster = new TestCluster();
const NO_PORTS = ['--metrics-bind-address=0', '--health-probe-bind-address=0'];

async function expectRefusal(args, message, KUBECONFIG = cluster.lab.cluster.kubeconfig) {
  const { exitCode, stderr } = await gpuwarden(args, { env: { KUBECONFIG } });
  expect(stderr).toMatch(message);
  expect(exitCode).toBe(2);
}

test('a missing CRD is named, and the fix that is given works', async () => {
  await cluster.kubectl(['delete', 'crd', 'gpus.gpuwarden.dev']);
  await expectRefusal(
    ['controller', ...NO_PORTS],
    /the CRD gpus.gpuwarden.dev is not installed; run `gpuwarden crds \| kubectl apply -f -`/,
  );
  await cluster.kubectl(['apply', '-f', '-'], { input: (await gpuwarden(['crds'])).stdout });
  await expect
    .poll(async () => (await cluster.kubectl(['get', 'gpus'], { reject: false })).exitCode)
    .toBe(0);
  expect(await (await cluster.startController()).isReady()).toBe(true);
});

test("CoHDI's own CRD is named as too old, and the fix that is given keeps its objects", async () => {
  const name = 'composableresources.cro.hpsys.ibm.ie.com';
  const status = '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties';
  const removals = ['machine', 'operation', 'fault', 'conditions'].map((field) => ({
    op: 'remove',
    path: `${status}/${field}`,
  }));
  await cluster.kubectl([
    'patch',
    'crd',
    name,
    '--type=json',
    `--patch=${JSON.stringify(removals)}`,
  ]);
  const left = await leaveResource(
    cluster,
    { name: 'gone' },
    { status: { state: 'Online', device_id: 'GPU-1' } },
  );
  const env = { KUBECONFIG: cluster.lab.cluster.kubeconfig, ...cluster.lab.fabric.variables };
  const isPublished = async () =>
    (await cluster.kubectl(['explain', 'composableresource.status.fault'], { reject: false }))
      .exitCode === 0;
  await expect.poll(isPublished).toBe(false);
  const { exitCode, stderr } = await gpuwarden(['controller', ...NO_PORTS], { env });
  expect([exitCode, stderr]).toEqual([
    2,
    expect.stringMatching(`the CRD ${name} lacks .status.machine, .* run \`gpuwarden crds`),
  ]);

  await cluster.kubectl(['apply', '-f', '-'], { input: (await gpuwarden(['crds'])).stdout });
  await expect.poll(isPublished).toBe(true);
  expect((await cluster.get('resources', left)).status).toEqual({
    state: 'Online',
    device_id: 'GPU-1',
  });
});

test('missing permissions are named, and the fix that is given works', async () => {
  await cluster.kubectl(['delete', 'clusterrolebinding', 'gpuwarden-controller']);
  const kubeconfig = await cluster.lab.cluster.kubeconfigFor('gpuwarden', 'gpuwarden-controller');
  const canList = async () =>
    (
      await cluster.kubectl(['--kubeconfig', kubeconfig, 'auth', 'can-i', 'list', 'nodes'], {
        reject: false,
      })
    ).stdout;
  await expect.poll(canList).toBe('no');
  await expectRefusal(
    ['controller', ...NO_PORTS],
    /missing permission to create pods\/eviction[^]*gpuwarden rbac --namespace gpuwarden/,
    kubeconfig,
  );
  await cluster.kubectl(['apply', '-f', '-'], { input: (await gpuwarden(['rbac'])).stdout });
  await expect.poll(canList).toBe('yes');
  expect(await (await cluster.startController()).isReady()).toBe(true);
});

test('an unknown node, a missing namespace, a taken port and an unreachable cluster are named', async () => {
  const { ports, kubeconfig, server } = cluster.lab.cluster;
  await expectRefusal(
    ['agent', '--node=nowhere', ...NO_PORTS],
    /node is "nowhere", but there is no such Node/,
  );
  await expectRefusal(
    ['controller', '--namespace=absent', ...NO_PORTS],
    /namespace is "absent".*kubectl create namespace absent/,
  );
  await expectRefusal(
    ['controller', ...NO_PORTS, `--metrics-bind-address=127.0.0.1:${ports.apiServer}`],
    /metricsBindAddress is "127.0.0.1:\d+".*EADDRINUSE/,
  );
  const unused = `https://127.0.0.1:${await cluster.lab.context.ports.take()}`;
  await expectRefusal(
    ['controller', ...NO_PORTS],
    /cannot reach the API server at https:\/\/127.0.0.1/,
    scratchFile(readFileSync(kubeconfig, 'utf8').replace(server, unused)),
  );
});

test('KUBECONFIG may list several files, of which the first wins, as in kubectl', async () => {
  const { kubeconfig, server } = cluster.lab.cluster;
  const shadowed = scratchFile(
    readFileSync(kubeconfig, 'utf8').replace(
      server,
      `https://127.0.0.1:${await cluster.lab.context.ports.take()}`,
    ),
  );
  await expectRefusal(
    ['agent', '--node=nowhere', ...NO_PORTS],
    /there is no such Node/,
    `/no/such/file:${kubeconfig}:${shadowed}`,
  );
});

test('missing fabric credentials are named, and picked up once they are there', async () => {
  const path = '/api/v1/namespaces/gpuwarden/secrets/credentials';
  const { data } = await cluster.call('GET', path);
  await cluster.call('PATCH', path, { data: { password: null } });
  const controller = await cluster.startController({}, { withFabric: true });
  await expect.poll(() => controller.metric('gpuwarden_fabric_up')).toBe(0);
  expect(controller.process.output()).toContain(
    'the Secret gpuwarden/credentials lacks the keys password',
  );
  await cluster.call('PATCH', path, { data });
  await expect.poll(() => controller.metric('gpuwarden_fabric_up')).toBe(1);
});

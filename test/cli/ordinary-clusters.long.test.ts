import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { customResourceDefinitions } from '../../model/resources/crds.ts';
import { gpuwarden, scratchFolder } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { tunnelTo, writeKubeconfig } from '../support/kubeconfig.ts';

const cluster = new TestCluster({ controller: {} });
const PAUSES = '/apis/gpuwarden.dev/v1alpha1/gpupauses';

test('a kubeconfig with a credential plugin works behind HTTPS_PROXY, just as for kubectl', async () => {
  const { adminToken, ports } = cluster.lab.cluster;
  const folder = scratchFolder();
  const apiVersion = 'client.authentication.k8s.io/v1';
  const reply = JSON.stringify({
    apiVersion,
    kind: 'ExecCredential',
    status: { token: adminToken },
  });
  const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$1"\necho Enter the code >&2\necho '${reply}'\n`;
  writeFileSync(join(folder, 'login'), script, { mode: 0o755 });
  const told = join(folder, 'told');
  const exec = {
    apiVersion,
    command: './login',
    args: [told],
    interactiveMode: 'IfAvailable',
    provideClusterInfo: true,
  };
  const server = {
    // Only localhost itself is never proxied.
    server: `https://api.localhost:${ports.apiServer}`,
    'tls-server-name': 'kubernetes',
    'insecure-skip-tls-verify': true,
    extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }],
  };
  const proxy = await tunnelTo(ports.apiServer);
  const env = {
    KUBECONFIG: writeKubeconfig(server, { exec }, folder),
    HTTPS_PROXY: `127.0.0.1:${proxy.port}`,
    NO_PROXY: '192.0.2.0/24',
    HOME: folder,
  };
  expect(await gpuwarden(['status'], { env })).toMatchObject({
    exitCode: 0,
    stderr: 'Enter the code',
  });
  expect(proxy.asked[0].target).toBe(`api.localhost:${ports.apiServer}`);

  await cluster.kubectl(['get', '--raw=/version'], { env, extendEnv: false });
  const [ours, kubectls, ...more] = readFileSync(told, 'utf8').trim().split('\n');
  expect([JSON.parse(ours), more]).toEqual([JSON.parse(kubectls), []]);
});

test("whoever may view the cluster may read gpuwarden's objects, and change none", async () => {
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'ann',
    '--clusterrole=view',
    '--user=ann',
  ]);
  const may = async (verb, kind) =>
    (await cluster.kubectl(['auth', 'can-i', verb, kind, '--as=ann'], { reject: false })).stdout;
  for (const { metadata } of customResourceDefinitions())
    await expect.poll(() => may('list', metadata.name)).toBe('yes');
  expect([await may('patch', 'gpus'), await may('create', 'agentpools')]).toEqual(['no', 'no']);
});

/** As `date -Ins` prints it. */
const withComma = (epochMs) =>
  new Date(epochMs).toISOString().replace('.', ',').replace('Z', '000000+00:00');

function pause(name, until) {
  onTestFinished(() => cluster.kubectl(['delete', 'gpupauses', '--all']).then(() => undefined));
  const kind = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuPause' };
  return cluster.call('POST', PAUSES, { ...kind, metadata: { name }, spec: { until } });
}

test('a pause lasts until its time, and one with no real time is refused', async () => {
  await pause('long', withComma(Date.now() + 3_600_000));
  await pause('short', withComma(Date.now() + 1000));
  const names = async () =>
    (await cluster.call('GET', PAUSES)).items.map(({ metadata }) => metadata.name);
  await expect.poll(names).toEqual(['long']);
  for (const until of [
    '2099-01-10T12:00:00x5Z',
    '2099-01-10T12:00:00+99:99',
    '2099-01-10T12:00:00Zthen',
  ])
    await expect(pause('odd', until)).rejects.toThrow('spec.until');
});

test("a node's drain ends at its time, and says so when that is no time", async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const drainUntil = (until) => {
    const annotations = {
      'gpuwarden.dev/maintenance': 'firmware',
      'gpuwarden.dev/maintenance-until': until,
    };
    return cluster.patch('nodes', node.name, { metadata: { annotations } });
  };
  const holds = () => expect.poll(async () => (await cluster.list('gpus'))[0].status.holds);
  await drainUntil('2');
  await holds().toMatchObject([{ message: expect.stringContaining('"2" is not a time') }]);
  await drainUntil(withComma(Date.now() + 2000));
  await holds().toEqual([]);
});

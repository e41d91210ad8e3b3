// The incidents are made up, and stored in a real control plane.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse } from 'csv-parse/sync';
import { chromium } from 'playwright-core';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { incidentManifest, madeUpIncident } from '../../lab/made-up-incidents.ts';
import { putInEtcd } from '../../bench/put-in-etcd.ts';
import { DAY, HOUR, MINUTE } from '../../model/time.ts';
import { gpuwarden, scratchFile } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { lacks, pathOf } from '../support/system-programs.ts';

const cluster = new TestCluster({ isNew: true });
const INCIDENTS = '/apis/gpuwarden.dev/v1alpha1/gpuincidents';
const CRD = 'gpuincidents.gpuwarden.dev';
const AMOUNT = 120;
const REASONS = ['FatalXid', 'RemapPending', 'FatalXid', 'FellOffBus'];
const uuidOf = (gpu) => `GPU-${String(gpu).padStart(8, 'c')}-0000-4000-8000-000000000000`;

const report = (args, { env = {}, ...options } = {}) =>
  gpuwarden(['report', ...args], {
    env: { KUBECONFIG: cluster.lab.cluster.kubeconfig, ...env },
    ...options,
  });
const json = async (args, options = {}) =>
  JSON.parse((await report(['-o', 'json', ...args], options)).stdout);

// One of 30 minutes every 4 hours, on 12 GPUs of 3 nodes. Every tenth is from observe mode.
beforeAll(async () => {
  const now = Date.now();
  const create = (name, spec) => cluster.call('POST', INCIDENTS, incidentManifest(name, spec));
  for (let index = 0; index < AMOUNT; index++) {
    const gpu = { node: `gpu-node-${index % 3}`, uuid: uuidOf(index % 12) };
    const spec = madeUpIncident(gpu, now - (4 * index + 1) * HOUR, 30 * MINUTE);
    spec.reason = REASONS[index % REASONS.length];
    if (index % 10 === 0) {
      spec.wouldHave = { action: 'ForceEvict', reset: true };
      Object.assign(spec.pods[0], { namespace: 'lab', isEvicted: false, wouldBeEvicted: true });
    }
    await create(`made-up-${index}`, spec);
  }
  await create('old', madeUpIncident({ node: 'gpu-node-0', uuid: uuidOf(0) }, now - 40 * DAY));
});

test('the table sums up the last 30 days', async () => {
  const { stdout, stderr, exitCode } = await report([]);
  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  expect(stdout).toMatch(/MTTR +30 min /);
  expect(stdout).toMatch(/GPU-hours lost +60 /);
  expect(stdout).toMatch(/No person involved +120 /);
  expect(stdout).toContain('would have tainted 6 GPUs, evicted 1 pod and made 12 resets');
  expect(stdout).toMatch(/lab +job\/train +1 +12/);
  expect((await report(['-o', 'text'])).stdout).toMatch(/FatalXid +60 +30\n/);
});

test("the filters narrow it, and gpuwarden's own namespace is none of them", async () => {
  const amountOf = async (args, env = {}) => (await json(args, { env })).incidents.length;
  expect(await amountOf([], { GPUWARDEN_NAMESPACE: 'gpuwarden' })).toBe(AMOUNT);
  expect(await amountOf(['--since', '60d'])).toBe(AMOUNT + 1);
  expect(await amountOf(['--since', '10h'])).toBe(3);
  expect(await amountOf(['--node', 'gpu-node-1', '--reason', 'FellOffBus'])).toBe(10);
  expect(await amountOf(['--namespace', 'lab'])).toBe(12);
});

test("a node's healthy GPUs count from when they were first seen", async () => {
  await cluster.startController();
  const { name } = await cluster.addNode();
  const result = await json([]);
  expect(result).toMatchObject({ gpus: 12 + 2, outages: AMOUNT });
  expect((await json(['--node', name])).gpus).toBe(2);
});

test('a slow reader of a pipe gets all of it', async () => {
  const through = ['sh', '-c', '"$@" | (read -r first; sleep 1; echo "$first"; cat)', 'sh'];
  const { stdout } = await report(['-o', 'json'], { through });
  expect(stdout.length).toBeGreaterThan(2 * 65_536);
  expect(JSON.parse(stdout).incidents).toHaveLength(AMOUNT);
});

test('the CSV has a row for each incident, and its notes go to standard error', async () => {
  const { stdout, stderr } = await report(['-o', 'csv']);
  const rows = parse(stdout, { columns: true });
  expect(rows).toHaveLength(AMOUNT);
  expect(rows[0]).toMatchObject({
    name: 'made-up-0',
    gpuHoursLost: '0.5',
    workloads: 'lab/job/train',
  });
  expect(stderr).toContain('Recording began at');
});

test.skipIf(lacks(['chromium']))('the page needs no network, and fits a phone', async () => {
  const url = pathToFileURL(scratchFile((await report(['-o', 'html'])).stdout, 'report.html')).href;
  const browser = await chromium.launch({ executablePath: pathOf('chromium') });
  onTestFinished(() => browser.close());
  for (const [colorScheme, width] of [
    ['light', 1280],
    ['dark', 375],
  ]) {
    const page = await browser.newPage({ colorScheme, viewport: { width, height: 800 } });
    const requests = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(url);
    expect(requests).toEqual([url]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
    const plot = page.getByRole('img', { name: 'New incidents per day' });
    expect((await plot.locator('rect').nth(5).boundingBox()).height).toBeGreaterThan(100);
    const folder = process.env.GPUWARDEN_SCREENSHOTS;
    if (folder)
      await page.screenshot({ path: join(folder, `report-${colorScheme}.png`), fullPage: true });
  }
});

test('a missing permission is named, and the CRD need not be readable', async () => {
  await cluster.kubectl(['create', 'serviceaccount', 'reader']);
  const env = { KUBECONFIG: await cluster.lab.cluster.kubeconfigFor('default', 'reader') };
  const refused = await report([], { env });
  expect(refused).toMatchObject({ exitCode: 2, stdout: '' });
  expect(refused.stderr).toContain('`list` on gpuincidents and gpus');

  const resources = '--resource=gpuincidents.gpuwarden.dev,gpus.gpuwarden.dev';
  await cluster.kubectl(['create', 'clusterrole', 'reader', '--verb=list', resources]);
  const binding = ['--clusterrole=reader', '--serviceaccount=default:reader'];
  await cluster.kubectl(['create', 'clusterrolebinding', 'reader', ...binding]);
  await expect
    .poll(async () => (await report([], { env })).stdout)
    .toContain('When recording began is not known');
});

test('an unreadable incident is a warning', async () => {
  const broken = incidentManifest(
    'broken',
    madeUpIncident({ node: 'n', uuid: uuidOf(0) }, Date.now()),
  );
  Object.assign(broken.metadata, { uid: 'broken', creationTimestamp: '2026-01-01T00:00:00Z' });
  broken.spec.pods = 'none';
  await putInEtcd(cluster.lab, [
    ['/registry/gpuwarden.dev/gpuincidents/broken', JSON.stringify(broken)],
  ]);
  await expect
    .poll(() => cluster.call('GET', `${INCIDENTS}/broken?resourceVersion=0`))
    .toBeDefined();
  const { stdout, stderr, exitCode } = await report(['-o', 'json']);
  expect(exitCode).toBe(0);
  expect(stderr).toContain('broken');
  expect(JSON.parse(stdout).incidents).toHaveLength(AMOUNT);
  expect(JSON.parse(stdout).notes).toContain('Objects that cannot be read are left out: 1.');
});

test('a missing CRD is named, with the command that installs it', async () => {
  await cluster.kubectl(['delete', 'crd', CRD]);
  await expect
    .poll(() => report([]))
    .toMatchObject({
      exitCode: 2,
      stderr: `gpuwarden: the CRD ${CRD} is not installed; run \`gpuwarden crds | kubectl apply -f -\``,
    });
});

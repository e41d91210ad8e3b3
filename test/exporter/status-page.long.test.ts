import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { addCheck, PASS } from '../support/active-checks.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';
import { lacks, pathOf } from '../support/system-programs.ts';

const cluster = new TestCluster();
const HOSTILE = '<img src=x>&"\'';

describe.skipIf(lacks(['chromium']))('the status page in Chromium', () => {
  let browser;
  beforeAll(async () => {
    const args = ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    browser = await chromium.launch({ executablePath: pathOf('chromium'), args });
  });
  afterAll(() => browser?.close());

  /** Any error in the page, and any request to another place, fails the test. */
  async function open(url, options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
    const complaints = [];
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on(
      'console',
      (message) => /Content Security/i.test(message.text()) && complaints.push(message.text()),
    );
    page.on(
      'request',
      (request) => request.url().startsWith(url) || complaints.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(complaints).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  const shows = (page) => expect.poll(() => page.locator('body').innerText());

  /** Set GPUWARDEN_SCREENSHOTS to a folder to keep them. */
  async function photograph(page, name) {
    const folder = process.env.GPUWARDEN_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  }

  test(
    'it follows the fleet without a reload, and leads from a GPU to its story',
    { timeout: 240_000 },
    async () => {
      const flags = { resetting: 'none' };
      const { controller, node, attached, ask } = await attachedGpus(cluster, 2, {
        flags,
        builtIn: 2,
      });
      const others = [];
      for (let count = 0; count < 3; count++)
        others.push(
          await cluster.addNode({ gpus: 8, agent: { checkInterval: '2s', degradedGrace: 0 } }),
        );
      const [lost, worn] = others;
      const check = await addCheck(
        cluster,
        { name: 'burn-in', nodeSelector: { 'kubernetes.io/hostname': node.name } },
        () => PASS,
      );
      await check.expectStatus({ passed: 4 });
      const [victim, finishing] = [
        await cluster.runPod(lost.uuids[2]),
        await cluster.runPod(worn.uuids[5]),
      ];
      const url = `http://${controller.metricsAddress}/`;
      const page = await open(url);
      await shows(page).toContain('28 GPUs on 4 nodes');

      lost.host.logXid(lost.uuids[2], 79);
      worn.host.setReading(worn.uuids[5], 'remapped_rows.pending', 'Yes');
      worn.host.setReading(worn.uuids[0], 'clocks_throttle_reasons.active', '0x0000000000000040');
      const holders = attached().map((uuid) =>
        node.host.startProcess(uuid, { command: 'notebook' }),
      );
      await ask(1);
      await shows(page).toMatch(
        new RegExp(`Detach.*WaitForHolders.*process (${holders.map(({ pid }) => pid).join('|')})`),
      );
      await shows(page).toMatch(new RegExp(`Faulty\\s+Taint\\s+RemapPending.*${finishing}`));
      await shows(page).toContain('ThermalSlowdown');
      const cell = page.getByLabel(`${lost.uuids[2]}, Lost, held, FellOffBus`);
      // A refresh replaces the elements, and one that has left the page has no style.
      await expect.poll(() => cell.innerText()).toBe('✕');
      await expect
        .poll(() => cell.evaluate((element) => getComputedStyle(element).borderStyle))
        .toBe('dashed');
      await expect.poll(() => page.locator('.node > a').first().innerText()).toBe(lost.name);
      await photograph(page, 'status-page');

      await cell.click();
      await shows(page).toMatch(new RegExp(`Evicted\\s+default/${victim}`));
      await shows(page).toMatch(/Timeline of[^]*Held\s+ForceEvict for FellOffBus/);
      await photograph(page, 'gpu');
      await page.getByLabel('Explain').fill(finishing);
      await page.keyboard.press('Enter');
      await shows(page).toContain(`It has ${worn.uuids[5]}, which is Faulty`);

      const narrow = await open(url, {
        viewport: { width: 390, height: 800 },
        colorScheme: 'dark',
      });
      expect(await narrow.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(
        390,
      );
      await photograph(narrow, 'narrow');
      await controller.stop();
      await shows(page).toContain('The controller does not answer');
      await controller.start();
      await shows(page).not.toContain('The controller does not answer');
    },
  );

  test("a process's name and a fabric's message stay text", async () => {
    const { controller, fabric, node, attached, ask, expectStep } = await attachedGpus(cluster, 1);
    const [uuid] = attached();
    fabric.pool.attachedTo(node.machine)[0].opStatus = `1${HOSTILE}`;
    node.host.startProcess(uuid, { command: HOSTILE });
    const url = `http://${controller.metricsAddress}/`;
    const page = await open(url);
    const [{ metadata }] = await cluster.list('resources');
    await page.goto(`${url}explain/resource/${metadata.name}`);
    await shows(page).toContain(JSON.stringify(`1${HOSTILE}`));
    expect(await page.locator('img').count()).toBe(0);
    await ask(0);
    await expectStep('WaitForHolders');
    for (const path of ['', `explain/gpu/${uuid}`, `explain?what=${encodeURIComponent(HOSTILE)}`]) {
      await page.goto(url + path);
      await shows(page).toContain(HOSTILE);
      expect(await page.locator('img').count()).toBe(0);
    }
  });

  test('its links work below a prefix, as through kubectl proxy', async () => {
    const controller = await cluster.startController();
    const node = await cluster.addNode();
    const proxy = createServer((request, response) => {
      const target = `http://${controller.metricsAddress}${request.url.replace('/a/prefix', '')}`;
      forward(target, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)))
        .on('error', () => response.destroy())
        .end();
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close().closeAllConnections());
    const page = await open(`http://127.0.0.1:${proxy.address().port}/a/prefix/`);
    await page.getByRole('link', { name: node.name }).click();
    await page.getByRole('link', { name: node.uuids[0].slice(0, 12) }).click();
    await shows(page).toContain('Healthy, and in service');
    await page.getByRole('link', { name: 'Runbooks' }).click();
    await page.getByRole('link', { name: 'GpuwardenGpuLost' }).click();
    await shows(page).toContain('Mitigation');
  });

  test('a large fleet is summarised, with the one bad node first', async () => {
    const controller = await cluster.startController({ resetting: 'none' });
    const names = Array.from(
      { length: 150 },
      (_, count) => `fleet-${String(count).padStart(3, '0')}`,
    );
    onTestFinished(() =>
      Promise.all(names.map((name) => cluster.delete('nodes', name))).then(() => undefined),
    );
    const now = new Date().toISOString();
    // Made-up reports, in place of 150 agents. The nodes have a taint that keeps the lab's plugin away.
    for (const name of names) {
      await cluster.call('POST', '/api/v1/nodes', {
        metadata: { name },
        spec: { taints: [{ key: 'made-up', effect: 'NoSchedule' }] },
      });
      const group = 'gpuwarden.dev/v1alpha1';
      await cluster.lab.apply({ apiVersion: group, kind: 'GpuNode', metadata: { name } });
      const findings =
        name === 'fleet-149'
          ? [{ check: 'memory', reason: 'RemapFailure', message: 'made up', since: now }]
          : [];
      const gpus = [
        { pciAddress: '0000:3b:00.0', uuid: newGpuCard().uuid, presence: 'OnBus', findings },
      ];
      await cluster.patch('gpuNodes', `${name}/status`, {
        status: { bootId: 'b', bootSeenAt: now, gpus, findings: [], orderResults: [] },
      });
      await cluster.lab.apply({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name, namespace: 'gpuwarden', labels: { 'gpuwarden.dev/agent-lease': 'true' } },
        spec: {
          holderIdentity: name,
          leaseDurationSeconds: 3600,
          renewTime: now.replace('Z', '000Z'),
        },
      });
    }
    const page = await open(`http://${controller.metricsAddress}/`);
    await shows(page).toContain('150 GPUs on 150 nodes');
    await shows(page).toContain('30 more nodes, none in worse health, are not shown');
    expect(await page.locator('.node > a').first().innerText()).toBe('fleet-149');
  });
});

test('the page changes nothing, answers bad addresses plainly, and can be switched off', async () => {
  const controller = await cluster.startController();
  const ask = (path, method = 'GET') =>
    fetch(`http://${controller.metricsAddress}${path}`, { method });
  expect((await ask('/', 'POST')).status).toBe(404);
  expect((await ask('/explain/gpu/unknown')).status).toBe(404);
  expect((await ask('/runbooks/constructor')).status).toBe(404);
  const malformed = await ask('/explain/gpu/%E0%A4%A');
  expect([malformed.status, await malformed.text()]).toEqual([
    400,
    expect.not.stringContaining('URIError'),
  ]);
  await controller.start({ statusPage: false });
  expect([(await ask('/')).status, (await ask('/metrics')).status]).toEqual([404, 200]);
});

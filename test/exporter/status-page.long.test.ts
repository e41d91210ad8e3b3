import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { incidentManifest, madeUpIncident } from '../../lab/made-up-incidents.ts';
import { HOUR } from '../../model/time.ts';
import { addCheck, PASS } from '../support/active-checks.ts';
import { gpuwarden } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';
import { lacks, pathOf } from '../support/system-programs.ts';

const cluster = new TestCluster({ isNew: true });
const PHONE = { viewport: { width: 390, height: 700 } };
const rootOf = (controller) => `http://${controller.metricsAddress}/`;
const run = (...args) =>
  gpuwarden(args, { env: { KUBECONFIG: cluster.lab.cluster.kubeconfig }, reject: true });
const HOSTILE = '<img src=x>&"\'';

describe.skipIf(lacks(['chromium']))('the status page in Chromium', () => {
  let browser;
  beforeAll(async () => {
    const args = ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    browser = await chromium.launch({ executablePath: pathOf('chromium'), args });
  });
  afterAll(() => browser?.close());

  /** Any error in the page, and any request to another place, fails the test. */
  async function open(root, options = {}, path = '') {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
    const complaints = [];
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on(
      'console',
      (message) => /Content Security/i.test(message.text()) && complaints.push(message.text()),
    );
    page.on(
      'request',
      (request) => request.url().startsWith(root) || complaints.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(complaints).toEqual([]);
    });
    await page.goto(root + path);
    return page;
  }

  const shows = (page) => expect.poll(() => page.locator('body').innerText());

  const rowOf = (page, section, text) =>
    expect.poll(async () =>
      (await page.locator(`#${section} tr`, { hasText: text }).allInnerTexts()).join('\n'),
    );

  async function search(page, text) {
    await page.getByLabel('Explain').fill(text);
    await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
  }

  async function expectWarningInSight(page, words) {
    const warning = page.getByRole('alert');
    await expect.poll(() => warning.allInnerTexts()).toEqual([expect.stringContaining(words)]);
    const { y, height } = await warning.boundingBox();
    expect(y >= 0 && y + height <= page.viewportSize().height + 1).toBe(true);
  }

  async function expectToFit(page) {
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(390);
  }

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
      await rowOf(page, 'open-and-recent-incidents', lost.name).toMatch(/FellOffBus.*Open/s);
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
      await narrow.evaluate('scrollTo(0, document.body.scrollHeight)');
      expect(await narrow.evaluate('scrollY')).toBeGreaterThan(100);
      await controller.stop();
      for (const stale of [page, narrow])
        await expectWarningInSight(stale, 'The controller does not answer');
      await photograph(page, 'stale');
      await controller.start();
      await shows(page).not.toContain('The controller does not answer');
    },
  );

  test('an update keeps scroll, focus and typing, and says so when a selection pauses it', async () => {
    const controller = await cluster.startController({ resetting: 'none' });
    const { host, uuids } = await cluster.addNode({ gpus: 3 });
    const short = uuids.map((uuid) => uuid.slice(0, 12));
    const held = 'held-or-not-healthy';
    host.setReading(uuids[2], 'remapped_rows.pending', 'Yes');
    const page = await open(rootOf(controller), PHONE);
    const table = page.locator(`#${held} .scroll`);
    await table.getByRole('link', { name: short[2] }).focus();
    await table.evaluate((element) => (element.scrollLeft = 150));
    // A worse fault gets a row above the focused one.
    host.logXid(uuids[1], 79);
    await rowOf(page, held, short[1]).toContain('FellOffBus');
    expect(await table.evaluate((element) => element.scrollLeft)).toBe(150);
    expect(await page.locator(`#${held} :focus`).innerText()).toBe(short[2]);

    await page.getByLabel('Explain').pressSequentially('half a na');
    await page.waitForResponse(page.url());
    await page.waitForResponse(page.url());
    await page.keyboard.type('me');
    expect(await page.getByLabel('Explain').inputValue()).toBe('half a name');

    await page.locator('h1').click({ clickCount: 3 });
    await expectWarningInSight(page, 'Updates are paused while text is selected');
    host.logXid(uuids[0], 79);
    await page.waitForResponse(async (reply) => (await reply.text()).includes(`${uuids[0]}, Lost`));
    await page.waitForResponse(page.url());
    expect(await page.evaluate('String(getSelection()).trim()')).toBe('3 GPUs on 1 node');
    await page.evaluate('getSelection().removeAllRanges()');
    await rowOf(page, held, short[0]).toContain('FellOffBus');
    await shows(page).not.toContain('Updates are paused');

    // A controller that hangs refuses no connection.
    process.kill(controller.process.pid, 'SIGSTOP');
    await expectWarningInSight(page, 'The controller does not answer').finally(() =>
      process.kill(controller.process.pid, 'SIGCONT'),
    );
  });

  test('the search forgives, next steps can be copied, and times are local', async () => {
    const controller = await cluster.startController({ resetting: 'none' });
    const { name, host, uuids } = await cluster.addNode();
    const pod = await cluster.runPod(uuids[1]);
    host.setReading(uuids[0], 'remapped_rows.pending', 'Yes');
    const { history } = await cluster.expectGpu(uuids[0], { repair: { step: 'ResettingOff' } });
    const root = rootOf(controller);
    const page = await open(root, {
      ...{ timezoneId: 'Asia/Kathmandu', locale: 'en-US' },
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    const heading = () => page.locator('h1').innerText();

    await search(page, `  ${name.toUpperCase()} `);
    expect(await heading()).toBe(`Node ${name}`);
    await search(page, pod.toUpperCase());
    expect(await heading()).toBe(`Pod default/${pod}`);
    await search(page, 'NoD');
    expect(await page.locator('#matches a').allInnerTexts()).toContain(name);
    expect(await page.getByLabel('Explain').inputValue()).toBe('NoD');
    await search(page, 'no such thing');
    expect(await heading()).toBe('Nothing was found for no such thing');
    expect(await page.getByLabel('Explain').inputValue()).toBe('no such thing');
    await search(page, uuids[0].slice(0, 11).toUpperCase());
    expect(await heading()).toBe(uuids[0]);

    const reset = `nvidia-smi --gpu-reset -i ${uuids[0]}`;
    await page.locator(`code:text-is("${reset}") + button`).first().click();
    await expect.poll(() => page.evaluate('navigator.clipboard.readText()')).toBe(reset);
    await shows(page).toContain(`then run gpuwarden undrain ${uuids[0]}`);
    const local = new Date(history[0].at).toLocaleTimeString('en-GB', {
      timeZone: 'Asia/Kathmandu',
    });
    await shows(page).toMatch(new RegExp(`${local} \\(\\d+s ago\\)`));
    for (const path of ['', `explain/gpu/${uuids[0]}`, `explain/node/${name}`, 'incidents']) {
      await page.goto(root + path);
      await shows(page).not.toMatch(/`|\d{4}-\d\d-\d\dT|\b1 (nodes|GPUs|incidents)/);
    }

    await page.goto(`${root}runbooks/GpuwardenGpuHeldTooLong?node=${name}`);
    await page.getByLabel('UUID').fill(uuids[0]);
    await page.keyboard.press('Enter');
    await shows(page).toContain(`gpuwarden undrain ${uuids[0]}`);
    await shows(page).toContain(`gpuwarden explain ${name}`);
  });

  test('drains, silences and pauses say who, why and until when, and hide no fault', async () => {
    const controller = await cluster.startController({ resetting: 'none' });
    const { name, host, uuids } = await cluster.addNode();
    const short = uuids.map((uuid) => uuid.slice(0, 12));
    onTestFinished(async () => {
      await cluster.kubectl(['delete', 'gpupauses,gpusilences', '--all']);
    });
    await Promise.all([
      run('pause', '--comment', 'driver rollout'),
      run('silence', uuids[1], '--for', '3h', '--comment', 'parts ordered'),
    ]);
    const page = await open(rootOf(controller));
    await shows(page).toContain('The fleet is paused until someone runs gpuwarden resume');
    host.logXid(uuids[0], 95);
    await cluster.expectGpu(uuids[0], { deferred: [{ cause: 'Paused' }] });
    await run('drain', uuids[0], '--reason', 'new riser', '--for', '5h');
    const { metadata } = await cluster.get('gpus', uuids[0].toLowerCase());
    const me = metadata.annotations['gpuwarden.dev/by'];
    await cluster.kubectl(['annotate', 'node', name, 'gpuwarden.dev/maintenance=rack move']);

    const controls = 'drains-silences-and-pauses';
    const says = (...words) => new RegExp(words.join('.*'), 's');
    await rowOf(page, controls, 'Pause').toMatch(says(me, 'no end', 'driver rollout'));
    await rowOf(page, controls, 'Silence').toMatch(says(short[1], me, 'in 2h', 'parts ordered'));
    await rowOf(page, controls, 'new riser').toMatch(says('Drain', short[0], me, 'in 4h'));
    await rowOf(page, controls, 'rack move').toMatch(says(name, 'not recorded', 'no end'));
    const both = says(
      'Faulty',
      'Drain; would ForceEvict .Paused.',
      'Maintenance; FatalXid',
      'new riser; Xid 95',
    );
    await rowOf(page, 'held-or-not-healthy', short[0]).toMatch(both);
    await photograph(page, 'controls');
    const { stdout } = await run('status');
    expect(stdout).toMatch(both);
    expect(stdout).toMatch(new RegExp(`Drain +${name} +${short[0]} +${me} +\\S+ +new riser`));

    await page.goto(`${rootOf(controller)}explain/gpu/${uuids[0]}`);
    await rowOf(page, controls, 'new riser').toContain(me);
    await shows(page).not.toContain('parts ordered');
  });

  test('a stuck request is in front, and an old link or a wrong path leads on', async () => {
    const setUp = await attachedGpus(cluster, 1);
    const { controller, node, name, attached, ask, expectSettled } = setUp;
    const [[uuid], [{ metadata }]] = [attached(), await cluster.list('resources')];
    const root = rootOf(controller);
    const page = await open(root, {}, `explain/resource/${metadata.name}`);
    await ask(0);
    await expectSettled(0);
    await shows(page).toContain(
      `The detach has ended, and the resource is deleted. The GPU has left ${node.name}`,
    );
    await photograph(page, 'ended-detach');
    await page.getByRole('link', { name: uuid.slice(0, 12) }).click();
    await shows(page).toContain('retired since');

    await ask(1, { target_node: 'no-such-node' });
    for (const path of ['incidnets/a/b', 'explain/resource/never', 'incidents/never']) {
      expect((await page.goto(root + path)).status()).toBe(404);
      await page.getByRole('link', { name: 'the fleet' }).click();
      await page.waitForURL(root);
    }
    await rowOf(page, 'requests-that-wait', name).toMatch(/NodeAllocating.*no-such-node/s);
  });

  test('incidents have a timeline, filters, pages, evidence and a report', async () => {
    // The Gpus of earlier tests would have their incidents recorded again.
    await cluster.kubectl(['delete', 'gpunodes,gpus,gpuincidents', '--all']);
    const controller = await cluster.startController();
    const now = Date.now();
    const add = (name, node, hoursAgo, changes = {}) => {
      const spec = madeUpIncident({ node, uuid: newGpuCard().uuid }, now - hoursAgo * HOUR, HOUR);
      return cluster.lab.apply(incidentManifest(name, { ...spec, ...changes }));
    };
    const pods = [{ namespace: 'vision', name: HOSTILE, seenAt: new Date(now).toISOString() }];
    await Promise.all([
      add('last-night', 'rack-a', 9, { reason: 'FellOffBus', xid: 79, pods }),
      add('last-month', 'rack-a', 20 * 24),
      // More than a page, and many in the same millisecond.
      ...Array.from({ length: 104 }, (_, count) =>
        add(`made-up-${count}`, `rack-b${count % 5}`, 30 + ((count * count) % 11) * 12),
      ),
    ]);
    onTestFinished(() => cluster.call('DELETE', '/apis/gpuwarden.dev/v1alpha1/gpuincidents'));
    const page = await open(rootOf(controller));
    await rowOf(page, 'open-and-recent-incidents', 'last-night').toContain('FellOffBus');
    await page.getByRole('link', { name: 'Incidents', exact: true }).click();
    await shows(page).toContain('105 incidents, 0 open');
    await photograph(page, 'incidents');
    const listed = () => page.locator('#ended td:first-child').allInnerTexts();
    const first = await listed();
    expect([first.length, await page.locator('.timeline svg a').count()]).toEqual([100, 100]);
    await page.getByRole('link', { name: 'Older' }).click();
    await expect.poll(async () => new Set([...first, ...(await listed())]).size).toBe(105);

    const filter = async (query) => {
      await page.goto(`${rootOf(controller)}incidents?${query}`);
      return listed();
    };
    expect(await filter('since=24h')).toEqual(['last-night']);
    expect(await filter('namespace=vision')).toEqual(['last-night']);
    expect(await filter('reason=felloffbus')).toEqual(['last-night']);
    expect(await filter('state=open')).toEqual([]);
    await filter('since=yesterday');
    await shows(page).toContain('since is "yesterday"; allowed:');
    await filter('');
    await page.getByLabel('Node', { exact: true }).fill(' Rack-A');
    await page.getByLabel('Since').selectOption('30d');
    await page.waitForResponse(page.url());
    await page.waitForResponse(page.url());
    await page.getByRole('button', { name: 'Filter' }).click();
    await expect.poll(listed).toEqual(['last-night', 'last-month']);

    await page.setViewportSize(PHONE.viewport);
    await expectToFit(page);
    await photograph(page, 'incidents-narrow');
    await page.locator('#ended').getByRole('link', { name: 'last-night' }).click();
    await shows(page).toMatch(/Evidence[^]*NVRM: Xid[^]*vbios_version/);
    await shows(page).toContain(HOSTILE);
    await expectToFit(page);
    await photograph(page, 'incident-narrow');
    await search(page, ' Team job TRAIN');
    expect(await page.locator('h1').innerText()).toContain('team/job/train');
    expect(await page.locator('.verdict').innerText()).toMatch(/hardware/i);
    await photograph(page, 'job-narrow');
    await search(page, 'LAST-M');
    expect(await page.locator('#matches a').allInnerTexts()).toEqual(['last-month']);
    await page.getByRole('link', { name: 'Report', exact: true }).click();
    await shows(page).toMatch(/MTBF[^]*FatalXid[^]*rack-b/);
    await shows(page).toMatch(/Recording began at [^(]+\(\d+[sm] ago\)/);
    await expectToFit(page);
    await photograph(page, 'report-narrow');
  });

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

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { startPrometheus } from '../../lab/prometheus.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';
import { lacks } from '../support/system-programs.ts';

const cluster = new TestCluster();

/** A real Alertmanager that delivers each alert by itself, to a receiver that keeps them. */
async function startAlertmanager({ supervisor, ports }) {
  const delivered = [];
  const receiver = createServer(async (request, response) => {
    delivered.push(...(await json(request)).alerts);
    response.end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void receiver.close().closeAllConnections());

  const configuration = {
    route: { receiver: 'on-call', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
    receivers: [
      {
        name: 'on-call',
        webhook_configs: [{ url: `http://127.0.0.1:${receiver.address().port}/` }],
      },
    ],
  };
  const address = `127.0.0.1:${await ports.take()}`;
  supervisor.start('alertmanager', 'prometheus-alertmanager', [
    `--config.file=${scratchFile(stringify(configuration))}`,
    `--storage.path=${scratchFolder()}`,
    `--web.listen-address=${address}`,
    '--cluster.listen-address=',
  ]);
  await waitFor('Alertmanager', async () => (await fetch(`http://${address}/-/ready`)).ok);
  return { address, delivered };
}

test.skipIf(lacks(['prometheus-alertmanager']))(
  'a process that blocks a detach pages once, the page leads to its pid, and its exit resolves it',
  { timeout: 300_000 },
  async () => {
    const { lab } = cluster;
    const { controller, node, ask, attached, expectStep, expectSettled } = await attachedGpus(
      cluster,
      1,
    );
    const { address, delivered } = await startAlertmanager(lab.context);
    const shipped = readFileSync('dashboards/alerts.yaml', 'utf8');
    await startPrometheus(lab.context, {
      cluster: lab.cluster,
      controllers: [controller],
      agents: new Map([[node.name, node.agent]]),
      rules: shipped.replaceAll('localhost:8080', controller.metricsAddress),
      alertmanager: address,
    });

    const holder = node.host.startProcess(attached()[0], { command: 'notebook' });
    await ask(0);
    const { metadata } = await expectStep('WaitForHolders');
    // The rules keep their thresholds. The detach's stored start is moved back instead.
    const startedAt = new Date(Date.now() - 15 * 60_000).toISOString();
    await cluster.patch('resources', `${metadata.name}/status`, {
      status: { operation: { startedAt } },
    });

    await expect.poll(() => delivered, { timeout: 150_000 }).toHaveLength(1);
    const [{ labels, annotations }] = delivered;
    expect(labels).toMatchObject({
      alertname: 'GpuwardenDetachStuck',
      step: 'WaitForHolders',
      node: node.name,
    });
    const blocker = `held by process ${holder.pid} (notebook)`;
    expect(await (await fetch(annotations.status_url)).text()).toContain(blocker);
    expect(await (await fetch(annotations.runbook_url)).text()).toContain('Mitigation');
    const command = /`gpuwarden (.*)`/.exec(annotations.description)[1].split(' ');
    expect((await commandsFor(cluster).attempt(...command)).stdout).toContain(blocker);

    await holder.stop();
    await expectSettled(0);
    await expect.poll(() => delivered.map(({ status }) => status)).toEqual(['firing', 'resolved']);
  },
);

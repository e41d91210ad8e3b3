import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { untilAborted } from '../../adapters/timing.ts';
import { alertRulesFile } from '../../dashboards/rules-file.ts';
import { builtFile } from '../../lab/built-file.ts';
import { Lab } from '../../lab/lab.ts';
import { providePrograms } from '../../lab/programs.ts';
import { VICTIM } from '../../lab/story/shared-steps.ts';
import { DemoCluster } from '../../lab/story/demo-cluster.ts';
import { tellStory } from '../../lab/story/story.ts';
import { UsageError } from '../../model/errors.ts';
import { shutdownSignal } from '../shutdown-signal.ts';

const INTERRUPTED = 130;
const DETACH_DELAY = { after: '2s', for: '2s' };
const LOG_LINES_ON_FAILURE = 15;

const print = (line = '') => process.stdout.write(`${line}\n`);

export async function demo(once: boolean): Promise<number> {
  if (process.platform !== 'linux')
    throw new UsageError(
      'the demo needs Linux: it reads /proc, and runs a Kubernetes control plane',
    );
  const signal = shutdownSignal();
  const startedAt = performance.now();
  const say = (line: string) =>
    print(`${((performance.now() - startedAt) / 1000).toFixed(1).padStart(5)}s  ${line}`);

  let lab: Lab | undefined;
  try {
    const programs = await providePrograms(process.env, say, signal);
    say('Starting a real Kubernetes control plane on loopback');
    lab = await Lab.start(programs, { signal });
    const cluster = await DemoCluster.start(lab, (statusUrl) =>
      alertRulesFile({ statusUrl, detachDelay: DETACH_DELAY }),
    );
    say(
      "gpuwarden's agent and controller and Prometheus are up. GPUs, kubelet, DRA plugin and fabric manager are simulated",
    );
    const { bystander } = await tellStory(cluster, say);
    if (once) return 0;

    printInvitation(cluster, bystander);
    await untilAborted(signal);
    return 0;
  } catch (error) {
    if (signal.aborted) return INTERRUPTED;
    if (lab) printLogs(lab);
    throw error;
  } finally {
    await lab?.stop();
    if (lab) say('The lab has stopped, and its folder is removed');
  }
}

function printInvitation(
  { lab, node, controller, prometheusUrl }: DemoCluster,
  uuid: string,
): void {
  const { programs, supervisor } = lab.context;
  const fault = node.host.nextKernelRecord(node.host.xidLine(uuid, 48, 'double bit error'));
  print(`
The lab stays up until you press Ctrl-C.

  Status page         http://${controller.metricsAddress}/
  Prometheus API      ${prometheusUrl}/api/v1/alerts
  Controller metrics  http://${controller.metricsAddress}/metrics
  Agent metrics       http://${node.agent.metricsAddress}/metrics
  Logs                ${supervisor.logFolder}

In another terminal:

  export KUBECONFIG=${lab.cluster.kubeconfig}
  alias kubectl=${programs.kubectl}
  kubectl get gpus,composabilityrequests,devicetaintrules,pods
  node ${builtFile('gpuwarden')} status
  node ${builtFile('gpuwarden')} explain ${VICTIM}

To break a GPU yourself:

  echo "${fault}" >> ${node.host.tree.path('dev/kmsg')}
`);
}

function printLogs({ context: { supervisor } }: Lab): void {
  for (const name of readdirSync(supervisor.logFolder).filter((file) =>
    /^(agent|controller|lab)/.test(file),
  )) {
    const lines = readFileSync(join(supervisor.logFolder, name), 'utf8').trimEnd().split('\n');
    process.stderr.write(`--- end of ${name}\n${lines.slice(-LOG_LINES_ON_FAILURE).join('\n')}\n`);
  }
}

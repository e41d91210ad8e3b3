// One node's year, as the agent's own HostChecks read it. Time jumps from reading to reading.
import { readBoot, type Boot } from '../../../agent/boot.ts';
import { HostChecks } from '../../../agent/host/host-checks.ts';
import type { NodeReport } from '../../../model/resources/gpu-node.ts';
import { AGENT_SETTINGS, type AgentSettings } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { HOUR, MINUTE } from '../../../model/time.ts';
import { NVIDIA } from '../../../vendors/nvidia/nvidia.ts';
import { runProgramsOn } from './programs.ts';
import type { Change, Server } from './server.ts';
import { setTime } from './virtual-time.ts';

const DEFAULTS = resolveSettings(AGENT_SETTINGS, { flags: { nvidiaSmi: 'nvidia-smi' } });

/**
 * From each change until the next. No source is read sooner than a real agent would read it at the
 * latest, and some reading follows the end of each grace time and each window of counters.
 */
const READ_AFTER_MS = [...[0.5, 1, 2, 4, 6, 12].map((minutes) => minutes * MINUTE), 25 * HOUR];

/** What the cluster knows of a node from this time on. */
export interface NodeUpdate {
  node: string;
  at: number;
  report: NodeReport;
  isAgentAlive: boolean;
  isReady: boolean;
}

export async function watchServer(node: string, server: Server, changes: Change[]) {
  const settings = { ...DEFAULTS, hostRoot: server.tree.root };
  const updates: NodeUpdate[] = [];
  let [last, readings] = ['', 0];
  const publish = ({ report }: Agent) => {
    const isAgentAlive = !server.isDown;
    const isReady = isAgentAlive && !server.isKubeletDown;
    const json = JSON.stringify({ report, isAgentAlive, isReady });
    if (json !== last)
      updates.push({ ...(JSON.parse(json) as NodeUpdate), node, at: performance.now() });
    last = json;
  };
  const read = async (agent: Agent, sinceChangeMs = Infinity) => {
    server.updateUptime();
    await agent.read(sinceChangeMs);
    readings++;
    publish(agent);
    return agent;
  };
  const start = async (stored?: NodeReport) => {
    server.updateUptime();
    return read(new Agent(node, settings, await readBoot(settings.hostRoot, stored)));
  };

  runProgramsOn(server);
  let agent = await start();
  for (const [place, { at, make, readAfterMs }] of changes.entries()) {
    const { bootedAt } = server;
    setTime(at);
    make(server);
    runProgramsOn(server);
    if (server.bootedAt !== bootedAt && !server.isDown) agent = await start(agent.stop());
    const nextAt = changes[place + 1]?.at ?? Infinity;
    const waits = server.isDown ? [settings.agentLeaseDuration] : (readAfterMs ?? READ_AFTER_MS);
    for (const waitMs of waits.filter((waitMs) => at + waitMs < nextAt)) {
      setTime(at + waitMs);
      if (server.isDown) publish(agent);
      else await read(agent, readAfterMs ? Infinity : waitMs);
    }
  }
  agent.stop();
  return { updates, readings };
}

/** The agent of one boot, without its timers, its orders and its API client. */
class Agent {
  report: NodeReport;
  readonly #host: HostChecks;

  constructor(name: string, settings: AgentSettings, boot: Boot) {
    const { bootId, bootSeenAt } = boot;
    this.report = { bootId, bootSeenAt, gpus: [], findings: [], orderResults: [] };
    this.#host = new HostChecks(NVIDIA, settings, boot);
    this.#host.setNode({ name, labels: {} });
    this.#host.state.onCheckError = (check, cause) => {
      throw new Error(`the check ${check} has failed on ${name}`, { cause });
    };
  }

  async read(sinceChangeMs: number): Promise<void> {
    const host = this.#host;
    // A source that cannot be read finds nothing, which would pass for health.
    const must = async (source: string, reading: Promise<boolean>) => {
      if (!(await reading)) throw new Error(`the simulated host's ${source} cannot be read`);
    };
    await must('inventory', host.readInventory());
    await must('kernel log', host.kernelLog.catchUp());
    await must('processes', host.holders.scanAll());
    for (const reader of host.sources) {
      const { name, everyIntervals = 1 } = reader.source;
      const isDue = sinceChangeMs >= everyIntervals * host.state.settings.linkCheckInterval;
      if (isDue) await must(name, reader.read());
    }
    await host.readTool();
    await host.readLinks();
    this.report = { ...this.report, ...host.report() };
  }

  /** Returns its last report. */
  stop(): NodeReport {
    this.#host.kernelLog.close();
    return this.report;
  }
}

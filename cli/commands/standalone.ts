import { hostname } from 'node:os';
import { AGENT_METRICS } from '../../exporter/agent-metrics.ts';
import { dcgmMetrics } from '../../exporter/dcgm-metrics.ts';
import { expose } from '../../exporter/registry.ts';
import { SLURM_METRICS } from '../../exporter/slurm-metrics.ts';
import { STANDALONE_METRICS } from '../../exporter/standalone-metrics.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import type { StandaloneSnapshot } from '../../model/snapshots.ts';
import { StandaloneAgent } from '../../agent/standalone/standalone-agent.ts';
import { requireHostRoot } from '../host-root.ts';
import { vendorOfHost } from '../host-vendor.ts';
import { loggerFor, serve } from '../service.ts';

export async function standalone(given: AgentSettings): Promise<number> {
  requireHostRoot(given);
  const nodeName = given.node ?? hostname().toLowerCase();
  const slurmNode = given.slurmNode ?? given.node ?? hostname().split('.')[0];
  const settings = { ...given, slurmNode };
  const log = loggerFor('agent', settings);
  const service = await StandaloneAgent.start({
    findVendor: (lastReported) => vendorOfHost(settings.hostRoot, lastReported),
    settings,
    nodeName,
    log: log.child({ node: nodeName }),
  });
  const metrics = expose<StandaloneSnapshot>(
    [
      ...AGENT_METRICS,
      ...STANDALONE_METRICS,
      ...SLURM_METRICS,
      ...(settings.dcgmMetrics ? dcgmMetrics(nodeName) : []),
    ],
    () => service.snapshot,
  );
  return serve(service, { metrics }, settings, log);
}

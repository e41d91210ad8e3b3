import { AGENT_METRICS } from '../../exporter/agent-metrics.ts';
import { dcgmMetrics } from '../../exporter/dcgm-metrics.ts';
import { expose } from '../../exporter/registry.ts';
import { UsageError } from '../../model/errors.ts';
import { AGENT_PERMISSIONS } from '../../model/permissions.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { required } from '../../model/settings/resolve.ts';
import { Agent } from '../../agent/agent.ts';
import { connect } from '../connect.ts';
import { requireHostRoot } from '../host-root.ts';
import { vendorOfHost } from '../host-vendor.ts';
import { loggerFor, serve } from '../service.ts';

export async function agent(settings: AgentSettings): Promise<number> {
  if (settings.slurm) throw new UsageError('slurm is on, which needs --standalone');
  const nodeName = required('node', settings.node);
  requireHostRoot(settings);
  const { client, namespace } = await connect(settings, AGENT_PERMISSIONS);
  const log = loggerFor('agent', settings);
  const service = await Agent.start({
    client,
    findVendor: (lastReported) => vendorOfHost(settings.hostRoot, lastReported),
    settings,
    nodeName,
    namespace,
    log: log.child({ node: nodeName }),
  });
  const ofDcgm = settings.dcgmMetrics ? dcgmMetrics(nodeName) : [];
  const metrics = expose([...AGENT_METRICS, ...ofDcgm], () => service.snapshot);
  return serve(service, { metrics }, settings, log);
}

import { AGENT_METRICS } from '../../exporter/agent-metrics.ts';
import { expose } from '../../exporter/registry.ts';
import { AGENT_PERMISSIONS } from '../../model/permissions.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { required } from '../../model/settings/resolve.ts';
import { Agent } from '../../reconciler/agent/agent.ts';
import { keepMemoryFlat } from '../flat-memory.ts';
import { requireHostRoot } from '../host-root.ts';
import { connect, serve } from '../service.ts';

export async function agent(settings: AgentSettings): Promise<number> {
  const nodeName = required('node', settings.node);
  requireHostRoot(settings);
  keepMemoryFlat();
  const { client, namespace, log } = await connect('agent', settings, AGENT_PERMISSIONS);
  const service = await Agent.start({
    client,
    settings,
    nodeName,
    namespace,
    log: log.child({ node: nodeName }),
  });
  return serve(
    service,
    expose(AGENT_METRICS, () => service.snapshot),
    settings,
    log,
  );
}

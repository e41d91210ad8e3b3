import type { FleetState } from '../../model/fleet-state.ts';
import { describeAwaited, stateOf } from '../../model/resources/acceptance.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import type { GpuNode } from '../../model/resources/gpu-node.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';

/** Something that is under way, or waits. */
export interface Operation {
  kind: 'Attach' | 'Detach' | 'Reset' | 'Evict' | 'PluginRestart' | 'Reboot' | 'Acceptance';
  node: string;
  uuid?: string;
  resource?: string;
  step?: string;
  /** When it came to this step. */
  since: string;
  /** What it is doing, or what blocks it. */
  message: string;
}

/** The longest wait first. */
export function operationsIn({
  resources,
  gpus,
  gpuNodes,
}: Pick<FleetState, 'resources' | 'gpus' | 'gpuNodes'>): Operation[] {
  return [
    ...resources.flatMap(ofResource),
    ...gpus.flatMap(({ status }) => (status && !status.retiredAt ? ofGpu(status) : [])),
    ...gpuNodes.flatMap(ofNode),
  ].sort((a, b) => a.since.localeCompare(b.since));
}

function ofResource({ metadata, spec, status }: ComposableResource): Operation[] {
  if (!status?.operation) return [];
  const { step, stepStartedAt: since, message } = status.operation;
  const kind = status.state === 'Detaching' ? 'Detach' : 'Attach';
  return [
    {
      kind,
      node: spec.target_node,
      uuid: status.device_id,
      resource: metadata.name,
      step,
      since,
      message,
    },
  ];
}

function ofGpu(gpu: GpuStatus): Operation[] {
  const { uuid, node, repair, evictionBlocker, pluginRestart, acceptance } = gpu;
  const operations: Operation[] = [];
  if (evictionBlocker) operations.push({ kind: 'Evict', node, uuid, ...evictionBlocker });
  if (repair) {
    const { step, stepStartedAt: since, message } = repair;
    operations.push({ kind: 'Reset', node, uuid, step, since, message });
  }
  if (pluginRestart) {
    const { since, message } = pluginRestart;
    operations.push({ kind: 'PluginRestart', node, uuid, since, message });
  }
  if (acceptance?.checks.length) {
    const { since, checks } = acceptance;
    const message = checks.map(describeAwaited).join('; ');
    operations.push({ kind: 'Acceptance', node, uuid, step: stateOf(acceptance), since, message });
  }
  return operations;
}

function ofNode({ metadata, spec }: GpuNode): Operation[] {
  if (!spec?.reboot) return [];
  const { step, stepStartedAt: since, message } = spec.reboot;
  return [{ kind: 'Reboot', node: metadata.name, step, since, message }];
}

// Which nodes are looked at each minute, although nothing has changed.
import type { GpuStatus } from '../model/resources/gpu.ts';
import type { ClusterView } from './cache/cluster-view.ts';

/** In a larger fleet quiet nodes take turns, so that an idle controller's CPU grows no further. */
const MOST_QUIET_NODES = { forHealth: 1000, forActiveChecks: 200 };

export function nodesInRound(nodes: string[], round: number, isQuiet: (node: string) => boolean) {
  const quiet = nodes.map(isQuiet);
  const choose = (most: number) => {
    const turns = Math.ceil(nodes.length / most);
    return nodes.filter((_, place) => place % turns === round % turns || !quiet[place]);
  };
  return {
    forHealth: choose(MOST_QUIET_NODES.forHealth),
    forActiveChecks: choose(MOST_QUIET_NODES.forActiveChecks),
  };
}

/** No decision on such a node changes with time alone. Any change has it looked at at once. */
export function isNodeQuiet(view: ClusterView, node: string): boolean {
  return (
    view.rulesByNode.count(node) + view.resourcesByNode.count(node) === 0 &&
    !view.nodes.get(node)?.spec.unschedulable &&
    !view.gpuNodes.get(node)?.spec?.order &&
    view.gpusByNode.get(node).every(({ status }) => status && isGpuQuiet(status))
  );
}

export function isGpuQuiet(gpu: GpuStatus): boolean {
  const { health, findings, holds, deferred, retiredAt, outage, pluginRestart, acceptance } = gpu;
  return (
    health === 'Healthy' &&
    findings.length + holds.length + deferred.length === 0 &&
    !(retiredAt ?? outage ?? pluginRestart ?? acceptance)
  );
}

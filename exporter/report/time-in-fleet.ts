// How long GPUs and nodes were in the cluster, in service or not.
import type { IncidentSummary } from '../../model/incidents.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { clip, merged, totalOf, type Span } from './spans.ts';
import { recordedLosses } from './time-out.ts';

/** By UUID, from the first to the last that is known of each GPU. */
type Lives = Map<string, Span>;

function widen(lives: Lives, uuid: string, from: number, to: number): void {
  const life = lives.get(uuid) ?? { from, to };
  life.from = Math.min(life.from, from);
  life.to = Math.max(life.to, to);
  lives.set(uuid, life);
}

/** A node counts while it has a GPU, or an incident of its own. */
export function timeInFleet(gpus: Gpu[], incidents: IncidentSummary[], period: Span) {
  const timeOf = (time: string | undefined) => (time ? Date.parse(time) : period.to);
  const inCluster: Lives = new Map();
  const onNodes = new Map<string, Lives>();
  function see(node: string, uuid: string | undefined, from: number, to: number): void {
    const onNode = onNodes.get(node) ?? new Map<string, Span>();
    onNodes.set(node, onNode);
    widen(onNode, uuid ?? '', from, to);
    if (uuid) widen(inCluster, uuid, from, to);
  }
  for (const { metadata, status } of gpus) {
    if (status)
      see(status.node, status.uuid, timeOf(metadata.creationTimestamp), timeOf(status.retiredAt));
  }
  for (const incident of incidents) {
    const { node, uuid, startedAt, endedAt } = incident;
    see(node, uuid, timeOf(startedAt), timeOf(endedAt));
    for (const loss of recordedLosses(incident, period.to))
      see(node, loss.uuid, loss.from, loss.to);
  }

  const inPeriod = (lives: Lives) =>
    [...lives.values()].map((life) => clip(life, period)).filter(({ from, to }) => from <= to);
  const gpuLives = inPeriod(inCluster);
  const nodeLives = [...onNodes.values()]
    .map((lives) => merged(inPeriod(lives)))
    .filter((spans) => spans.length > 0);
  return {
    gpus: gpuLives.length,
    gpuMs: totalOf(gpuLives),
    nodes: nodeLives.length,
    nodeMs: totalOf(nodeLives.flat()),
  };
}

// How long GPUs and nodes were in the cluster, in service or not.
import type { IncidentSummary } from '../../model/incidents.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { grouped } from './grouped.ts';
import { clip, merged, totalOf, type Span } from './spans.ts';
import { recordedLosses } from './time-out.ts';

/** A GPU, or else only its node, is known to have been there. */
interface Presence extends Span {
  node: string;
  uuid: string | undefined;
}

function presenceOf({ metadata, status }: Gpu, now: number): Presence[] {
  if (!status) return [];
  const { node, uuid, retiredAt } = status;
  const from = Date.parse(metadata.creationTimestamp);
  return [{ node, uuid, from, to: retiredAt ? Date.parse(retiredAt) : now }];
}

function presenceDuring(incident: IncidentSummary, now: number): Presence[] {
  const { node, uuid, startedAt, endedAt } = incident;
  return [
    { node, uuid, from: Date.parse(startedAt), to: endedAt ? Date.parse(endedAt) : now },
    ...recordedLosses(incident, now).map(({ uuid, from, to }) => ({ node, uuid, from, to })),
  ];
}

const firstToLast = (spans: Span[]): Span =>
  spans.reduce((a, b) => ({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) }));

/** A GPU counts from the first to the last that is known of it, and a node while it has a GPU. */
export function timeInFleet(gpus: Gpu[], incidents: IncidentSummary[], period: Span) {
  const known = [
    ...gpus.flatMap((gpu) => presenceOf(gpu, period.to)),
    ...incidents.flatMap((incident) => presenceDuring(incident, period.to)),
  ];
  const livesOf = (presences: Presence[]) =>
    [...grouped(presences, ({ uuid = '' }) => uuid).values()]
      .map((ofGpu) => clip(firstToLast(ofGpu), period))
      .filter(({ from, to }) => from <= to);
  const gpuLives = livesOf(known.filter(({ uuid }) => uuid));
  const nodeLives = [...grouped(known, ({ node }) => node).values()]
    .map((ofNode) => merged(livesOf(ofNode)))
    .filter((spans) => spans.length > 0);
  return {
    gpus: gpuLives.length,
    gpuMs: totalOf(gpuLives),
    nodes: nodeLives.length,
    nodeMs: totalOf(nodeLives.flat()),
  };
}

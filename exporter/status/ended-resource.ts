// An alert's link outlives its ComposableResource. The holds in its GPU's history still name it.
import type { FleetState } from '../../model/fleet-state.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { gpuLink, nodeLink, terms, type Section } from './layout.ts';

export interface EndedResource {
  remark: string;
  sections: Section[];
}

/** For a name that no ComposableResource has any more. */
export function endedResource(name: string, { gpus }: FleetState): EndedResource | undefined {
  const words = `ComposableResource ${name} is `;
  const isNamed = ({ event, message }: GpuStatus['history'][number]) =>
    event === 'Held' && message.includes(words);
  const gpu = gpus.find(({ status }) => status?.history.some(isNamed))?.status;
  if (!gpu) return undefined;

  const { uuid, node, health, holds, retiredAt, history } = gpu;
  const left = history
    .slice(history.findLastIndex(isNamed))
    .find(({ event }) => event === 'Retired');
  const timeline = history.slice(history.findIndex(isNamed)).reverse();
  return {
    remark: left
      ? `The detach has ended, and the resource is deleted. ${left.message} at ${left.at}.`
      : "The resource is deleted, but its GPU's history does not show that the GPU was detached.",
    sections: [
      terms('Its GPU now', [
        ['GPU', gpuLink(uuid)],
        [
          'State',
          retiredAt ? 'On no node' : `${health}, and ${holds.length > 0 ? 'held' : 'in service'}`,
        ],
        [retiredAt ? 'Last node' : 'Node', nodeLink(node)],
      ]),
      {
        title: 'Timeline',
        header: ['At', 'Event', 'What happened'],
        rows: timeline.map(({ at, event, message }) => [at, event, message]),
      },
    ],
  };
}

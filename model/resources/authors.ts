// Who has drained, undrained, silenced or paused. The commands write it, and nothing proves it.
import type { KubeObject } from './metadata.ts';

/** On a Gpu or a Node: who drained it. On a GpuSilence or a GpuPause: who made it. */
export const AUTHOR_ANNOTATION = 'gpuwarden.dev/by';
/** On a Gpu: its `releasedAt`, a space, and who set it. */
export const RELEASE_AUTHOR_ANNOTATION = 'gpuwarden.dev/released-by';

export function authorOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata.annotations?.[AUTHOR_ANNOTATION];
}

/** Nobody is named for a later release that was made with kubectl. */
export function releaseAuthorOf(
  gpu: KubeObject & { spec?: { releasedAt?: string } },
): string | undefined {
  const note = gpu.metadata.annotations?.[RELEASE_AUTHOR_ANNOTATION] ?? '';
  const start = `${gpu.spec?.releasedAt} `;
  return note.startsWith(start) ? note.slice(start.length) : undefined;
}

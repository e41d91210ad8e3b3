import type { GpuStatus } from '../../../model/resources/gpu.ts';
import type { Sources } from '../../cache/sources.ts';

/**
 * Whether a forced eviction is left to a NoExecute rule. That would remove a monitor too, and one
 * that claims all of a node's GPUs could not start again for as long as the hold lasts.
 */
export function evictsByRule(
  { view, settings }: Pick<Sources, 'view' | 'settings'>,
  { devices }: GpuStatus,
): boolean {
  return settings.evictByRule && view.adminClaimsOn(devices).length === 0;
}

import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { settingsOn } from '../../model/settings/node-overrides.ts';
import type { Sources } from './sources.ts';

/** The controller's settings with a node's overrides. */
export function settingsOf(
  { view, settings }: Pick<Sources, 'view' | 'settings'>,
  name: string,
): ControllerSettings {
  return settingsOn({ name, labels: view.nodes.get(name)?.metadata.labels }, settings);
}

export function isObserving(context: Pick<Sources, 'view' | 'settings'>, node: string): boolean {
  return settingsOf(context, node).mode === 'observe';
}

/** Whether the mode, the node's switch and the fleet's pauses let pods be removed. */
export function mayEvictOn(
  { view, settings }: Pick<Sources, 'view' | 'settings'>,
  node: string,
): boolean {
  const isSwitchedOn = settings.evicting(view.nodes.get(node)?.metadata.labels);
  return settings.mode === 'enforce' && isSwitchedOn && !view.whyPaused;
}

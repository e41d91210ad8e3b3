import { settingsOn } from '../../model/settings/node-overrides.ts';
import type { Context } from '../context.ts';

type Surroundings = Pick<Context, 'view' | 'settings'>;

/** The controller's settings with a node's overrides. */
export function settingsOf({ view, settings }: Surroundings, name: string): Context['settings'] {
  return settingsOn({ name, labels: view.nodes.get(name)?.metadata.labels }, settings);
}

export function isObserving(context: Surroundings, node: string): boolean {
  return settingsOf(context, node).mode === 'observe';
}

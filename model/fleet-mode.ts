// The controller's mode, for those who can read only the Kubernetes API.
import * as z from 'zod';
import type { NodeIdentity } from './settings/node-filter.ts';
import { settingsOn, type NodeOverride } from './settings/node-overrides.ts';

/** On the Lease in which the acting controller says its mode. The annotation holds it as JSON. */
export const MODE_LABEL = 'gpuwarden.dev/mode';
export const MODE_ANNOTATION = MODE_LABEL;
export const MODE_LEASE = 'gpuwarden-mode';

const NODES_NAMED = 100;
const NODES_SHOWN = 3;

const modeName = z.enum(['enforce', 'observe']);

export const knownModeSchema = z.object({
  name: modeName,
  /** The GPU nodes to which `nodeOverrides` give the other mode. Only the first are named. */
  overridden: z.object({ mode: modeName, count: z.int(), nodes: z.array(z.string()) }).optional(),
  /** It has `onDemand`. This tells a `doctor` that lacks the controller's settings. */
  attachesOnDemand: z.boolean().optional(),
});

export type KnownMode = z.infer<typeof knownModeSchema>;
export type FleetMode = KnownMode | { name: 'unknown'; problem: string };

const MEANINGS = {
  enforce: 'faults are acted on',
  observe: 'nothing is tainted, evicted or reset',
};

export function fleetModeOf(
  { mode, nodeOverrides: all }: { mode: KnownMode['name']; nodeOverrides: NodeOverride[] },
  listNodes: () => NodeIdentity[],
): KnownMode {
  const nodeOverrides = all.filter(({ settings }) => settings.mode);
  const names = (nodeOverrides.length > 0 ? listNodes() : [])
    .filter((node) => settingsOn(node, { mode, nodeOverrides }).mode !== mode)
    .map(({ name }) => name)
    .sort();
  if (names.length === 0) return { name: mode };
  const other = mode === 'enforce' ? 'observe' : 'enforce';
  const nodes = names.slice(0, NODES_NAMED);
  return { name: mode, overridden: { mode: other, count: names.length, nodes } };
}

/** One sentence. */
export function describeMode(mode: FleetMode): string {
  if (mode.name === 'unknown') return `The mode is not known: ${mode.problem}.`;
  const { name, overridden } = mode;
  if (!overridden) return `The mode is ${name}: ${MEANINGS[name]}.`;
  const shown = overridden.nodes.slice(0, NODES_SHOWN);
  const more = overridden.count - shown.length;
  const nodes = shown.join(', ') + (more > 0 ? ` and ${more} more` : '');
  return `The mode is ${name}, but ${overridden.mode} on ${nodes}, where ${MEANINGS[overridden.mode]}.`;
}

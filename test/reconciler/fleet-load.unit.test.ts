import { afterEach, expect, test, vi } from 'vitest';
import { RULES_WITHOUT_NODE_MS } from '../../model/resources/gpu.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { FleetLoad } from '../../reconciler/node/fleet-load.ts';
import { MadeUpView } from './made-up-view.ts';
import { MadeUpNode, NODE, uuidOf, xid } from './policy/made-up-node.ts';

const uuid = uuidOf(0);
const ATTACHING = { state: 'Attaching', device_id: uuid };

afterEach(() => vi.useRealTimers());

test.each([
  ['soon', { afterMs: 0 }, 1],
  ['late', {}, 0],
  ['late, and the agent reports it', { report: { gpus: [{ uuid }], findings: [] } }, 1],
  ['late, and the agent reports none', { report: { gpus: [], findings: [] } }, 0],
  ['late, and it is being attached', { resource: { ...ATTACHING, machine: 'made-up' } }, 1],
  ['late, and CoHDI was attaching it', { resource: ATTACHING }, 0],
])('a held GPU whose Node returns %s: counted against the budget', (_, returns, expected) => {
  const { afterMs = RULES_WITHOUT_NODE_MS, report, resource } = returns;
  const node = new MadeUpNode(1);
  node.gpu().findings = [xid(48)];
  node.plan();
  node.facts = { node: undefined, gpuNode: undefined, isAgentAlive: false };
  node.plan();
  vi.setSystemTime(node.now + afterMs);
  const view = new MadeUpView();
  const load = new FleetLoad(view, resolveSettings(CONTROLLER_SETTINGS, {}));
  view.storeGpu(node.status());
  expect(load.takenOut('Hardware')).toBe(0);

  if (report) {
    view.store(view.gpuNodes, NODE, { status: report });
    view.aliveAgents.add(NODE);
  }
  if (resource)
    view.store(view.resources, 'made-up', { spec: { target_node: NODE }, status: resource });
  view.storeNode(NODE);
  expect(load.takenOut('Hardware')).toBe(expected);
});

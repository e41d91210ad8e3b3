// A controller, and nodes whose agents are synthetic.
import type { GpuwardenProcess } from '../../lab/gpuwarden-process.ts';
import type { Lab } from '../../lab/lab.ts';
import type { BareApi } from '../bare-api.ts';
import { bareApiOf, untilIdle, untilQuiet } from '../gauges.ts';
import { DEFAULT_CONTROLLER, NO_BRAKES } from '../plan.ts';
import { NodeCopier } from './node-copier.ts';
import { createNode } from './synthetic-node.ts';

/** No agent is there to carry out a reset. */
export const FLAGS = { ...DEFAULT_CONTROLLER, ...NO_BRAKES, resetting: 'none' };

export interface Fleet {
  lab: Lab;
  api: BareApi;
  controller: GpuwardenProcess;
}

export async function createFleet(lab: Lab) {
  const api = bareApiOf(lab);
  // They would free the claims of pods that do not exist, and start a plugin pod for each node.
  await lab.cluster.stopControllers();
  const controller = await lab.addController({ flags: FLAGS });
  await createNode(api, 0);
  await controller.start();
  await untilQuiet(api);

  const copier = await NodeCopier.ofFirstNode(lab, api);
  const growTo = async (nodes: number) => {
    await controller.stop();
    await copier.growTo(nodes);
    await controller.start();
    await untilIdle(controller);
  };
  return { fleet: { lab, api, controller }, growTo };
}

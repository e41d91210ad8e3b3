import type { Socket } from 'node:net';
import type { Request, Response } from 'express';
import type { PooledGpu } from '../fabrics/pool.ts';
import type { FabricSimulator } from '../fabrics/simulator.ts';
import type { Action } from '../invariants/snapshot.ts';
import type { LabNode } from '../lab.ts';

/** As FM, CM, NEC and Redfish put it. */
const DETACH = /^DELETE|remove_resources|disconnect|RemoveResourceBlock/;

export type FabricCall = Extract<Action, { kind: 'FabricCall' }>;

/** The way to the fabric manager. It can be down or slow, and it overhears each change. */
export class FabricTap {
  isDown = false;
  /** How long a change is on its way, during which the fabric shows nothing of it. */
  transitMs = 0;
  onCall: (call: FabricCall, caller: Socket) => void = () => undefined;
  readonly #fabric: FabricSimulator;
  readonly #nodes: LabNode[];

  constructor(fabric: FabricSimulator, nodes: LabNode[]) {
    this.#fabric = fabric;
    this.#nodes = nodes;
    fabric.intercept = (request, response) => this.#intercept(request, response);
  }

  #intercept(request: Request, response: Response): boolean {
    if (this.isDown) {
      response.socket?.destroy();
      return true;
    }
    const call = this.#callIn(request);
    if (!call) return false;
    this.onCall(call, request.socket);
    const { next } = request;
    setTimeout(() => next?.(), this.transitMs);
    return true;
  }

  /** Every fabric's change names a machine, and most name the GPU. */
  #callIn({ method, path, body }: Request): FabricCall | undefined {
    const text = `${method} ${path} ${JSON.stringify(body)}`;
    const node = this.#nodes.find(({ machine }) => text.includes(machine));
    if (method === 'GET' || !node) return undefined;
    const isNamed = ({ id, card }: PooledGpu) => text.includes(id) || text.includes(card.uuid);
    const { pool } = this.#fabric;
    // Sunfish is sent the whole list of what the machine is to have.
    const dropped = text.includes('"ResourceBlocks"')
      ? pool.attachedTo(node.machine).find((gpu) => !isNamed(gpu))
      : undefined;
    if (!dropped && !DETACH.test(text))
      return { kind: 'FabricCall', call: 'Attach', node: node.name };
    const uuid = (dropped ?? pool.gpus.find(isNamed))?.card.uuid;
    return { kind: 'FabricCall', call: 'Detach', node: node.name, uuid };
  }
}

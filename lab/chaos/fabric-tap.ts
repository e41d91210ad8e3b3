import type { Request, Response } from 'express';
import type { FabricSimulator } from '../fabrics/simulator.ts';
import type { Action } from '../invariants/snapshot.ts';
import type { LabNode } from '../lab.ts';

const CHANGE_PATH = /\/machines\/([^/]+)\/update$/;
const TENANT = /(?<=tenant_uuid=)[^&]+/;

export type FabricCall = Extract<Action, { kind: 'FabricCall' }>;

/** The way to the fabric manager. Each controller names a tenant of its own, which tells who calls. */
export class FabricTap {
  isDown = false;
  /** How long a change is on its way, during which the fabric shows nothing of it. */
  transitMs = 0;
  onCall: (call: FabricCall, tenant: string) => void = () => undefined;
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
    const tenant = TENANT.exec(request.url)?.[0] ?? '';
    request.url = request.url.replace(TENANT, this.#fabric.variables.FTI_CDI_TENANT_ID ?? '');
    const call = this.#callIn(request);
    if (!call) return false;
    this.onCall(call, tenant);
    const { next } = request;
    setTimeout(() => next?.(), this.transitMs);
    return true;
  }

  #callIn({ path, method, body }: Request): FabricCall | undefined {
    const machine = CHANGE_PATH.exec(path)?.[1];
    const node = this.#nodes.find((node) => node.machine === machine)?.name;
    if (!node) return undefined;
    if (method !== 'DELETE') return { kind: 'FabricCall', call: 'Attach', node };
    const named = this.#fabric.pool.gpus.find(({ id }) => JSON.stringify(body).includes(id));
    return { kind: 'FabricCall', call: 'Detach', node, uuid: named?.card.uuid };
  }
}

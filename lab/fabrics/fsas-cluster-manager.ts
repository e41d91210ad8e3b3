import { randomUUID } from 'node:crypto';
import type { Express, Request, Response } from 'express';
import * as z from 'zod';
import { onOpenShift } from '../cluster/openshift.ts';
import { FabricManagerSimulator, fsasError, MODEL_CONDITION } from './fsas-fabric-manager.ts';
import type { PooledGpu } from './pool.ts';
import type { Exchange, NodeIdentity } from './simulator.ts';

const resize = z.object({ spec_uuid: z.string(), device_count: z.int() });
const resizeSchema = z.object({
  increase_resource_count: resize.optional(),
  remove_resources: resize.extend({ devices: z.array(z.string()) }).optional(),
});

/** Simulates the Fsas Cluster Manager, as on OpenShift. The Fabric Manager is on the same host. */
export class ClusterManagerSimulator extends FabricManagerSimulator {
  readonly cluster = randomUUID();
  /** Which the real one does is not known. Otherwise nothing shows until the change is done. */
  countsOnAcceptance = true;
  /** Of devices that are not ADD_COMPLETE. */
  readonly statuses = new Map<PooledGpu, string>();
  isOnOpenShift = true;
  minimum = 0;
  /** A count that stays as it is whatever is attached, as in CoHDI's mock. */
  fixedCount: number | undefined;
  /** That mock's devices have no `res_op_status` either. */
  givesHealth = true;
  readonly #promised = new Map<string, number>();

  override get variables(): Record<string, string> {
    return { ...super.variables, FTI_CDI_API_TYPE: 'CM', FTI_CDI_CLUSTER_ID: this.cluster };
  }

  override identityOf(node: string, machine: string): NodeIdentity {
    return this.isOnOpenShift ? onOpenShift(node, machine) : super.identityOf(node, machine);
  }

  protected override app(): Express {
    const app = super.app();
    const base = (version: string) =>
      `/cluster_manager/cluster_autoscaler/${version}/tenants/${this.tenant}/clusters/${this.cluster}`;
    app.get(`${base('v2')}/nodegroups`, (_, response) =>
      response.json({ nodegroups: [{ uuid: this.cluster, name: 'workers' }] }),
    );
    app.get(`${base('v3')}/machines/:machine`, (request, response) =>
      response.json(this.#describe(request.params.machine)),
    );
    app.post(`${base('v3')}/machines/:machine/actions/resize`, (request, response) =>
      this.#resize(request.params.machine, request, response),
    );
    return app;
  }

  async #resize(machine: string, request: Request, response: Response): Promise<void> {
    const { increase_resource_count: increase, remove_resources: removal } =
      resizeSchema.safeParse(request.body).data ?? {};
    const change = { kind: removal ? 'detach' : 'attach', machine } as const;
    const exchange = this.receive(change, response);
    const wanted = increase ?? removal;
    if (!exchange) return;
    if (wanted?.spec_uuid !== specOf(machine))
      return exchange.reply(400, fsasError(400, 'no such spec'));
    if (this.working.has(machine))
      return exchange.reply(409, fsasError(409, 'a resize is in progress'));
    if (removal && wanted.device_count < this.minimum)
      return exchange.reply(400, fsasError(400, 'the count is below the minimum'));
    const missing = wanted.device_count - this.pool.attachedTo(machine).length;
    if (missing > this.pool.free().length)
      return exchange.reply(409, fsasError(409, 'no such resource is available'));

    exchange.reply(200, {});
    if (this.countsOnAcceptance) this.#promised.set(machine, wanted.device_count);
    await this.work(change, () => {
      this.#promised.delete(machine);
      if (removal) this.#remove(machine, removal.devices, exchange);
      this.#reach(machine, wanted.device_count, exchange);
    });
  }

  #remove(machine: string, serials: string[], { isDoomed }: Exchange): void {
    for (const gpu of this.pool
      .attachedTo(machine)
      .filter(({ card }) => serials.includes(card.uuid))) {
      if (isDoomed) this.statuses.set(gpu, 'REMOVE_FAILED');
      else this.pool.detach(gpu);
    }
  }

  /** It takes the total at its word, so a wrong one adds or pulls other GPUs. */
  #reach(machine: string, total: number, { isDoomed }: Exchange): void {
    const surplus = this.pool.attachedTo(machine).slice(total);
    if (!isDoomed) for (const gpu of surplus) this.pool.detach(gpu);
    while (this.pool.attachedTo(machine).length < total) {
      const gpu = this.pool.attach(machine);
      if (!gpu) return;
      this.statuses.set(gpu, isDoomed ? 'ADD_FAILED' : 'ADD_COMPLETE');
    }
  }

  #describe(uuid: string) {
    const devices = this.pool.attachedTo(uuid).map((gpu) => {
      const status = this.statuses.get(gpu) ?? 'ADD_COMPLETE';
      return {
        device_id: gpu.card.uuid,
        status,
        status_reason: status.endsWith('FAILED') ? 'the switch did not respond' : '',
        detail: {
          res_uuid: gpu.id,
          res_type: 'gpu',
          res_op_status: this.givesHealth ? gpu.opStatus : undefined,
          mach_uuid: uuid,
        },
      };
    });
    const spec = {
      spec_uuid: specOf(uuid),
      type: 'gpu',
      min_resspec_count: this.minimum,
      max_resspec_count: this.pool.slots,
      device_count: this.fixedCount ?? this.#promised.get(uuid) ?? devices.length,
      selector: { version: 'type_conditions', expression: { conditions: [MODEL_CONDITION] } },
      devices,
    };
    return {
      data: { cluster: { cluster_uuid: this.cluster, machine: { uuid, resspecs: [spec] } } },
    };
  }
}

function specOf(machine: string): string {
  return `gpus-of-${machine}`;
}

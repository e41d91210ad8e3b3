import { randomUUID } from 'node:crypto';
import express, { type Express, type Request, type Response } from 'express';
import * as z from 'zod';
import { FABRIC_MODEL, type PooledGpu } from './pool.ts';
import { FabricSimulator, type Change, type NodeIdentity } from './simulator.ts';

const BASE = '/fabric_manager/api/v1';
const MACHINE_STATUS = { on: 13, off: 15, attach: 20, detach: 21 };

export const MODEL_CONDITION = { column: 'model', operator: 'eq', value: FABRIC_MODEL };

const specSchema = z.object({
  res_type: z.literal('gpu'),
  res_num: z.literal(1),
  res_uuid: z.string().optional(),
  res_spec: z
    .object({
      condition: z.tuple([
        z.object({ column: z.literal('model'), operator: z.literal('eq'), value: z.string() }),
      ]),
    })
    .optional(),
});

const updateSchema = z.object({
  tenants: z.object({
    tenant_uuid: z.string(),
    machines: z.tuple([
      z.object({
        mach_uuid: z.string(),
        resources: z.tuple([z.object({ res_specs: z.tuple([specSchema]) })]),
      }),
    ]),
  }),
});

/** Simulates the Fsas Fabric Manager and its token service, as on RKE2. */
export class FabricManagerSimulator extends FabricSimulator {
  readonly tenant = randomUUID();
  tokenLifeSeconds = 300;
  /** Both of CoHDI's mocks show every machine as off. */
  showsAllOff = false;
  /** CoHDI's manager mock always gives the same free count, and refuses in a shape of its own. */
  fixedFreeCount: number | undefined;
  /** CoHDI's CI mock starts with GPUs that are free, and yet listed on a machine. */
  readonly listedWhileFree = new Map<PooledGpu, string>();

  get variables(): Record<string, string> {
    return {
      CDI_PROVIDER_TYPE: 'FTI_CDI',
      FTI_CDI_API_TYPE: 'FM',
      FTI_CDI_ENDPOINT: this.address,
      FTI_CDI_TENANT_ID: this.tenant,
      SSL_CERT_FILE: this.site.certificate.certFile,
    };
  }

  identityOf(_node: string, machine: string): NodeIdentity {
    return { providerID: `fsas-cdi://${machine}` };
  }

  protected services(): Express[] {
    return [this.app()];
  }

  protected app(): Express {
    const app = express();
    app.post('/id_manager/realms/:realm/protocol/openid-connect/token', (request, response) =>
      this.#grant(request, response),
    );
    app.use((request, response, next) => {
      const token = request.get('authorization')?.replace('Bearer ', '') ?? '';
      return this.tokens.has(token) ? next() : refuse(response, 401, 'invalid token');
    });
    app.use(BASE, (request, response, next) =>
      request.query.tenant_uuid === this.tenant ? next() : refuse(response, 403, 'no such tenant'),
    );
    app.param('machine', (_, response, next, machine: string) =>
      this.pool.machines.has(machine) ? next() : refuse(response, 404, 'no such machine'),
    );
    app.get(`${BASE}/machines`, (_, response) =>
      response.json(this.#describe([...this.pool.machines.keys()])),
    );
    app.get(`${BASE}/machines/:machine`, (request, response) =>
      response.json(this.#describe([request.params.machine])),
    );
    app.get(`${BASE}/machines/:machine/available-reserved-resources`, ({ query }, response) => {
      const isOurs =
        query.res_type === 'gpu' && query.condition === JSON.stringify(MODEL_CONDITION);
      response.json({
        fabric_id: 0,
        reserved_res_num_per_fabric: isOurs ? (this.fixedFreeCount ?? this.pool.free().length) : 0,
      });
    });
    app.patch(`${BASE}/machines/:machine/update`, (request, response) =>
      this.#update({ kind: 'attach', machine: request.params.machine }, request, response),
    );
    app.delete(`${BASE}/machines/:machine/update`, (request, response) =>
      this.#update({ kind: 'detach', machine: request.params.machine }, request, response),
    );
    return app;
  }

  #grant(request: Request, response: Response): void {
    const given: Record<string, unknown> = {
      ...(request.body as object),
      realm: request.params.realm,
    };
    const expected = { ...this.credentials, grant_type: 'password' };
    if (Object.entries(expected).some(([key, value]) => given[key] !== value)) {
      response
        .status(401)
        .json({ error: 'invalid_grant', error_description: 'Invalid user credentials' });
      return;
    }
    const claims = { exp: Math.floor(Date.now() / 1000) + this.tokenLifeSeconds };
    const token = ['{}', JSON.stringify(claims), randomUUID()]
      .map((part) => Buffer.from(part).toString('base64url'))
      .join('.');
    this.tokens.add(token);
    response.json({ access_token: token, token_type: 'Bearer', expires_in: this.tokenLifeSeconds });
  }

  async #update(change: Change, request: Request, response: Response): Promise<void> {
    const { kind, machine } = change;
    const spec = updateSchema.safeParse(request.body).data?.tenants.machines[0].resources[0]
      .res_specs[0];
    const exchange = this.receive(change, response);
    if (!exchange) return;
    if (!spec) return exchange.reply(400, fsasError(400, 'invalid parameter'));
    if (this.working.has(machine))
      return exchange.reply(409, fsasError(409, 'the machine is busy'));
    if (exchange.isDoomed) return exchange.reply(500, fsasError(500, 'the switch did not respond'));

    const changed = await this.work(change, () =>
      kind === 'attach' ? this.#attach(machine, spec) : this.#detach(machine, spec),
    );
    if (!changed && this.fixedFreeCount !== undefined)
      return exchange.reply(404, { error: 'no_available_resources' });
    if (!changed) return exchange.reply(404, fsasError(404, 'no such resource is available'));
    const resources = [describeGpu(changed, 'res_spec')];
    exchange.reply(200, { data: { machines: [{ mach_uuid: machine, resources }] } });
  }

  #attach(machine: string, { res_spec }: z.infer<typeof specSchema>): PooledGpu | undefined {
    return res_spec?.condition[0].value === FABRIC_MODEL ? this.pool.attach(machine) : undefined;
  }

  #detach(machine: string, { res_uuid }: z.infer<typeof specSchema>): PooledGpu | undefined {
    const gpu = this.pool.attachedTo(machine).find(({ id }) => id === res_uuid);
    if (!gpu) return undefined;
    this.pool.detach(gpu);
    this.listedWhileFree.delete(gpu);
    return gpu;
  }

  #describe(machines: string[]) {
    const power = (machine: string) =>
      this.showsAllOff || this.pool.poweredOff.has(machine) ? 'off' : 'on';
    const describeMachine = (machine: string) => ({
      mach_uuid: machine,
      fabric_id: 0,
      mach_status: MACHINE_STATUS[this.working.get(machine) ?? power(machine)],
      resources: [
        { res_uuid: `cpu-of-${machine}`, res_type: 'compute', res_op_status: '0' },
        // A production fabric manager spells the key this way in these replies.
        ...this.pool.gpus
          .filter((gpu) => (gpu.machine ?? this.listedWhileFree.get(gpu)) === machine)
          .map((gpu) => describeGpu(gpu, 'res_spcec')),
      ],
    });
    return { data: { machines: machines.map(describeMachine) } };
  }
}

function describeGpu({ id, card, opStatus }: PooledGpu, specKey: string) {
  return {
    res_uuid: id,
    res_type: 'gpu',
    res_op_status: opStatus,
    res_serial_num: card.uuid,
    [specKey]: { condition: [MODEL_CONDITION] },
  };
}

export function fsasError(status: number, message: string): object {
  return { status, detail: { code: 'E029999', message, data: {} } };
}

function refuse(response: Response, status: number, message: string): void {
  response.status(status).json(fsasError(status, message));
}

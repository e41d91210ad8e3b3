import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import express, { type Express, type Request, type Response } from 'express';
import { z } from 'zod';
import { pause } from '../../adapters/timing.ts';
import type { Certificate } from '../certificate.ts';
import { LOOPBACK } from '../processes/ports.ts';
import { waitFor } from '../wait-for.ts';
import { FABRIC_MODEL, FabricPool, type PooledGpu } from './fabric-pool.ts';

const BASE = '/fabric_manager/api/v1';
const MACHINE_STATUS = { idle: 13, PATCH: 20, DELETE: 21 };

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

/** What goes wrong with one change: before it takes effect, or after. */
export type Mishap = 'requestLost' | 'replyLost' | 'gatewayError';

/** Simulates the Fsas Fabric Manager and its token service, over real HTTPS. */
export class FabricManager {
  readonly pool = new FabricPool();
  readonly tenant = randomUUID();
  readonly certificate: Certificate;
  readonly endpoint: string;
  readonly credentials = {
    realm: 'lab',
    username: 'gpuwarden',
    password: randomBytes(12).toString('hex'),
    client_id: 'cdi',
    client_secret: randomBytes(12).toString('hex'),
  };
  readonly tokens = new Set<string>();
  /** Each change that was asked for, in order. */
  readonly changes: { method: string; machine: string }[] = [];
  /** Used up by the next changes, one each. */
  readonly mishaps: Mishap[] = [];
  changeTimeMs = 300;
  tokenLifeSeconds = 300;

  readonly #port: number;
  readonly #busy = new Map<string, number>();
  #server: Server | undefined;

  constructor(certificate: Certificate, port: number) {
    this.certificate = certificate;
    this.#port = port;
    this.endpoint = `${LOOPBACK}:${port}`;
  }

  async start(): Promise<void> {
    const { cert, key } = this.certificate;
    this.#server = createServer({ cert, key }, this.#app()).listen(this.#port, LOOPBACK);
    await once(this.#server, 'listening');
  }

  async stop(): Promise<void> {
    const server = this.#server;
    this.#server = undefined;
    if (!server) return;
    server.close().closeAllConnections();
    await once(server, 'close');
    await waitFor('changes under way to end', () => this.#busy.size === 0);
  }

  #app(): Express {
    const app = express().use(express.json(), express.urlencoded());
    app.post('/id_manager/realms/:realm/protocol/openid-connect/token', (request, response) =>
      this.#grant(request, response),
    );
    app.use(BASE, (request, response, next) => {
      if (!this.tokens.has(request.get('authorization')?.replace('Bearer ', '') ?? ''))
        refuse(response, 401, 'invalid token');
      else if (request.query.tenant_uuid !== this.tenant) refuse(response, 403, 'no such tenant');
      else next();
    });
    app.param('machine', (_, response, next, machine: string) =>
      this.pool.machines.has(machine) ? next() : refuse(response, 404, 'no such machine'),
    );
    app.get(`${BASE}/machines`, (_, response) =>
      response.json(this.#describe([...this.pool.machines.keys()])),
    );
    app.get(`${BASE}/machines/:machine`, (request, response) =>
      response.json(this.#describe([request.params.machine])),
    );
    app.patch(`${BASE}/machines/:machine/update`, (request, response) =>
      this.#update('PATCH', request, response),
    );
    app.delete(`${BASE}/machines/:machine/update`, (request, response) =>
      this.#update('DELETE', request, response),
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

  async #update(method: 'PATCH' | 'DELETE', request: Request, response: Response): Promise<void> {
    const machine = String(request.params.machine);
    const spec = updateSchema.safeParse(request.body).data?.tenants.machines[0].resources[0]
      .res_specs[0];
    this.changes.push({ method, machine });
    if (!spec) return refuse(response, 400, 'invalid parameter');
    if (this.#busy.has(machine)) return refuse(response, 409, 'the machine is busy');
    const mishap = this.mishaps.shift();
    if (mishap === 'requestLost') return void request.socket.destroy();
    if (mishap === 'gatewayError') response.status(502).type('html').send('<h1>Bad Gateway</h1>');

    // The change goes on whether or not anyone is still listening.
    this.#busy.set(machine, MACHINE_STATUS[method]);
    await pause(this.changeTimeMs);
    this.#busy.delete(machine);
    const changed = method === 'PATCH' ? this.#attach(machine, spec) : this.#detach(machine, spec);

    if (mishap === 'replyLost') request.socket.destroy();
    if (mishap) return;
    if (!changed) return refuse(response, 404, 'no such resource is available');
    response.json({
      data: { machines: [{ mach_uuid: machine, resources: [describeGpu(changed, 'res_spec')] }] },
    });
  }

  #attach(machine: string, { res_spec }: z.infer<typeof specSchema>): PooledGpu | undefined {
    return res_spec?.condition[0].value === FABRIC_MODEL ? this.pool.attach(machine) : undefined;
  }

  #detach(machine: string, { res_uuid }: z.infer<typeof specSchema>): PooledGpu | undefined {
    const gpu = this.pool.attachedTo(machine).find(({ id }) => id === res_uuid);
    if (gpu) this.pool.detach(gpu);
    return gpu;
  }

  #describe(machines: string[]) {
    const describeMachine = (machine: string) => ({
      mach_uuid: machine,
      fabric_id: 0,
      mach_status: this.#busy.get(machine) ?? MACHINE_STATUS.idle,
      resources: [
        { res_uuid: `cpu-of-${machine}`, res_type: 'compute', res_op_status: '0' },
        // A production fabric manager spells the key this way in these replies.
        ...this.pool.attachedTo(machine).map((gpu) => describeGpu(gpu, 'res_spcec')),
      ],
    });
    return { data: { machines: machines.map(describeMachine) } };
  }
}

function describeGpu({ id, card, opStatus }: PooledGpu, specKey: string) {
  const condition = [{ column: 'model', operator: 'eq', value: FABRIC_MODEL }];
  return {
    res_uuid: id,
    res_type: 'gpu',
    res_op_status: opStatus,
    res_serial_num: card.uuid,
    [specKey]: { condition },
  };
}

function refuse(response: Response, status: number, message: string): void {
  response.status(status).json({ status, detail: { code: 'E029999', message, data: {} } });
}

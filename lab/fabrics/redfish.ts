import { randomUUID } from 'node:crypto';
import express, { type Express, type Request, type Response } from 'express';
import * as z from 'zod';
import type { PooledGpu } from './pool.ts';
import {
  BLOCKS,
  computeBlockOf,
  etagOf,
  link,
  resourcesOf,
  SERVICE,
  SESSIONS,
  SYSTEMS,
} from './redfish-tree.ts';
import { FabricSimulator, type Change, type NodeIdentity } from './simulator.ts';

const MONITORS = '/redfish/v1/TaskService/TaskMonitors';
const PAGE_SIZE = 3;

const linkSchema = z.object({ '@odata.id': z.string() }).transform((to) => to['@odata.id']);
const actionSchema = z.object({
  ResourceBlock: linkSchema,
  ResourceBlockETag: z.string().optional(),
  ComputerSystemETag: z.string().optional(),
});
const patchSchema = z.object({ Links: z.object({ ResourceBlocks: z.array(linkSchema) }) });

/** Simulates a Redfish composition service, with sessions, actions, ETags, pages and tasks. */
export class RedfishSimulator extends FabricSimulator {
  /** Without them a system's list of blocks is patched, and the reply waits for the change. */
  readonly hasActions: boolean = true;
  /** Without them it takes Basic authentication. */
  hasSessions = true;
  readonly composing = new Set<PooledGpu>();
  readonly inOtherZone = new Set<PooledGpu>();
  readonly malformed = new Set<PooledGpu>();
  readonly #tasks = new Map<string, { status: number; body?: object }>();

  get variables(): Record<string, string> {
    return {
      CDI_PROVIDER_TYPE: 'REDFISH',
      GPUWARDEN_FABRIC_ENDPOINT: this.address,
      SSL_CERT_FILE: this.site.certificate.certFile,
    };
  }

  identityOf(_node: string, machine: string): NodeIdentity {
    return { systemUUID: machine.toUpperCase() };
  }

  protected isAuthorised(request: Request): boolean {
    const { username, password } = this.credentials;
    if (this.hasSessions) return this.tokens.has(request.get('x-auth-token') ?? '');
    return request.get('authorization') === `Basic ${btoa(`${username}:${password}`)}`;
  }

  protected services(): Express[] {
    const app = express();
    app.get('/redfish/v1/', (_, response) => {
      const Links = this.hasSessions ? { Sessions: link(SESSIONS) } : {};
      response.json({ Systems: link(SYSTEMS), CompositionService: link(SERVICE), Links });
    });
    app.post(SESSIONS, (request, response) => this.#logIn(request, response));
    app.use((request, response, next) =>
      this.isAuthorised(request) ? next() : refuse(response, 401, 'NoValidSession'),
    );
    app.delete(`${SESSIONS}/:id`, (request, response) => {
      this.tokens.delete(request.get('x-auth-token') ?? '');
      response.status(204).end();
    });
    app.get([SYSTEMS, BLOCKS], (request, response) => response.json(this.#page(request)));
    app.get(`${MONITORS}/:id`, (request, response) => {
      const { status = 404, body } = this.#tasks.get(request.params.id) ?? {};
      response.status(status).json(body);
    });
    app.post(`${SYSTEMS}/:machine/Actions/:action`, (request, response) =>
      this.#act(request, response),
    );
    app.patch(`${SYSTEMS}/:machine`, (request, response) => this.#patch(request, response));
    app.get('/*path', ({ path }, response) => {
      const resource = resourcesOf(this).get(path);
      if (!resource) return refuse(response, 404, 'ResourceMissingAtURI');
      response.set('etag', etagOf(resource)).json({ ...link(path), ...resource });
    });
    return [app];
  }

  #logIn(request: Request, response: Response): void {
    const { UserName, Password } = request.body as Record<string, unknown>;
    if (UserName !== this.credentials.username || Password !== this.credentials.password)
      return refuse(response, 401, 'ResourceAtUriUnauthorized');
    const token = randomUUID();
    this.tokens.add(token);
    response
      .status(201)
      .set({ 'x-auth-token': token, location: `${SESSIONS}/${randomUUID()}` })
      .json({});
  }

  #page({ path, query }: Request) {
    const all = [...resourcesOf(this).keys()].filter((uri) => uri.replace(/\/[^/]+$/, '') === path);
    const end = Number(query.$skip ?? 0) + PAGE_SIZE;
    return {
      Members: all.slice(end - PAGE_SIZE, end).map(link),
      'Members@odata.count': all.length,
      'Members@odata.nextLink': end < all.length ? `${path}?$skip=${end}` : undefined,
    };
  }

  async #act(request: Request, response: Response): Promise<void> {
    const machine = String(request.params.machine);
    const action = actionSchema.safeParse(request.body).data;
    const gpu = this.#gpuAt(action?.ResourceBlock);
    if (!this.hasActions || !action || !gpu) return refuse(response, 400, 'ResourceBlockInvalid');
    const isStale =
      this.#isStale(action.ResourceBlock, action.ResourceBlockETag) ||
      this.#isStale(`${SYSTEMS}/${machine}`, action.ComputerSystemETag);
    if (isStale) return refuse(response, 428, 'PreconditionFailed');

    const kind = request.params.action === 'ComputerSystem.AddResourceBlock' ? 'attach' : 'detach';
    const exchange = this.receive({ kind, machine }, response);
    if (!exchange) return;
    const objection = this.#objection({ kind, machine }, gpu);
    if (objection) return exchange.reply(400, redfishError(objection));

    const id = randomUUID();
    this.#tasks.set(id, { status: 202, body: { TaskState: 'Running' } });
    exchange.reply(202, {}, { location: `https://${this.address}${MONITORS}/${id}` });
    await this.#compose({ kind, machine }, gpu, exchange.isDoomed);
    this.#tasks.set(
      id,
      exchange.isDoomed ? { status: 500, body: redfishError('InternalError') } : { status: 204 },
    );
  }

  async #patch(request: Request, response: Response): Promise<void> {
    const machine = String(request.params.machine);
    const wanted = patchSchema.safeParse(request.body).data?.Links.ResourceBlocks ?? [];
    const etag = request.get('if-match');
    if (!etag) return refuse(response, 428, 'PreconditionRequired');
    if (this.#isStale(request.path, etag)) return refuse(response, 412, 'PreconditionFailed');

    const listed = wanted.flatMap((uri) => this.#gpuAt(uri) ?? []);
    const added = listed.filter((gpu) => gpu.machine !== machine);
    const dropped = this.pool.attachedTo(machine).filter((gpu) => !listed.includes(gpu));
    const [gpu, ...more] = [...added, ...dropped];
    if (!gpu || more.length > 0 || !wanted.includes(computeBlockOf(machine)))
      return refuse(response, 400, 'ResourceBlockInvalid');

    const change: Change = { kind: added.length > 0 ? 'attach' : 'detach', machine };
    const exchange = this.receive(change, response);
    if (!exchange) return;
    const objection = exchange.isDoomed ? 'InternalError' : this.#objection(change, gpu);
    if (objection) return exchange.reply(400, redfishError(objection));
    await this.#compose(change, gpu, false);
    exchange.reply(200, resourcesOf(this).get(request.path));
  }

  #objection({ kind, machine }: Change, gpu: PooledGpu): string | undefined {
    if (this.working.has(machine) || this.composing.has(gpu)) return 'ResourceInUse';
    if (kind === 'detach') return gpu.machine === machine ? undefined : 'ResourceBlockNotFound';
    if (gpu.machine) return 'ResourceBlockInUse';
    if (this.inOtherZone.has(gpu)) return 'IncompatibleZone';
    return this.pool.hasRoom(machine) ? undefined : 'ResourceExhaustion';
  }

  #compose(change: Change, gpu: PooledGpu, isDoomed: boolean): Promise<void> {
    this.composing.add(gpu);
    return this.work(change, () => {
      this.composing.delete(gpu);
      if (isDoomed) return;
      if (change.kind === 'attach') this.pool.attach(change.machine, gpu);
      else this.pool.detach(gpu);
    });
  }

  #gpuAt(uri: string | undefined): PooledGpu | undefined {
    return this.pool.gpus.find(({ id }) => uri === `${BLOCKS}/${id}`);
  }

  #isStale(uri: string, etag: string | undefined): boolean {
    return etag !== undefined && etag !== etagOf(resourcesOf(this).get(uri));
  }
}

/** The same service as CoHDI's SUNFISH setting reaches it: plain HTTP, no login and no actions. */
export class SunfishSimulator extends RedfishSimulator {
  override readonly hasActions = false;

  override get variables(): Record<string, string> {
    return { CDI_PROVIDER_TYPE: 'SUNFISH', SUNFISH_ENDPOINT: this.address };
  }

  protected override get usesTls(): boolean {
    return false;
  }

  protected override isAuthorised(): boolean {
    return true;
  }
}

function redfishError(id: string): object {
  const info = { MessageId: `Base.1.0.${id}`, Message: 'The request was not carried out.' };
  return { error: { code: 'Base.1.0.GeneralError', '@Message.ExtendedInfo': [info] } };
}

function refuse(response: Response, status: number, id: string): void {
  response.status(status).json(redfishError(id));
}

import * as z from 'zod';
import { ExpectedError } from '../../../model/errors.ts';
import type { FabricCall } from '../../../model/resources/composability.ts';
import type { Node } from '../../../model/resources/core.ts';
import type { Endpoint, FabricReply } from '../endpoint.ts';
import {
  FabricError,
  type CallProgress,
  type Fabric,
  type FabricMachine,
  type Offer,
  type Receipt,
} from '../fabric.ts';
import { isSameWord, parseReply, refusal } from '../replies.ts';
import { Inventory, nodesSchema, resourcesSchema, type CdimNode } from './inventory.ts';
import { acceptanceSchema, jobListSchema, jobSchema, progressOfJob } from './jobs.ts';

const BASE = '/cdim/api/v1';
const ANOTHER_JOB_RUNS = 'E40010';
const UNKNOWN_JOB = 'E40020';

const errorSchema = z.object({ code: z.string(), message: z.string().optional() });

/** NEC's CDIM. We pick the device, and a job connects it. It knows no GPU's UUID. */
export class NecCdim implements Fabric {
  readonly knowsUuids = false;
  readonly #configuration: Endpoint;
  readonly #layout: Endpoint;

  constructor(configuration: Endpoint, layout: Endpoint) {
    this.#configuration = configuration;
    this.#layout = layout;
  }

  async machineOf({ spec: { providerID = '' } }: Node): Promise<string> {
    const node = await this.#findNode(providerID);
    if (!node)
      throw new ExpectedError(`its spec.providerID "${providerID}" is the id of no CDIM node`);
    return node.id;
  }

  async probe(): Promise<void> {
    await this.#nodes();
    await this.#latestJobs();
  }

  async readMachine(machine: string): Promise<FabricMachine> {
    // Jobs first: one that ends between the two reads must not go unseen in both.
    const jobs = await this.#latestJobs();
    const inventory = await this.#inventory(machine);
    const unfinished = jobs
      .filter(({ procedures }) =>
        procedures?.some((step) => inventory.isHostSide(step.sourceDeviceID ?? step.targetCPUID)),
      )
      .map(progressOfJob)
      .find((progress) => progress && progress.state !== 'Failed');
    return { busyWith: unfinished && `a change (${unfinished.message})`, gpus: inventory.gpus };
  }

  async isOff(machine: string): Promise<boolean> {
    return (await this.#inventory(machine)).isOff;
  }

  async offers(machine: string, model: string): Promise<Offer[]> {
    return (await this.freeDevices(machine, model)).map((device) => ({ device }));
  }

  async freeCount(machine: string, model: string): Promise<number> {
    return (await this.freeDevices(machine, model)).length;
  }

  async freeDevices(machine: string, model: string): Promise<string[]> {
    return (await this.#inventory(machine)).freeGpus(model);
  }

  attach(machine: string, _model: string, { device = '' }: Offer): Promise<Receipt> {
    return this.#startJob('connect', machine, device);
  }

  detach(machine: string, deviceId: string): Promise<Receipt> {
    return this.#startJob('disconnect', machine, deviceId);
  }

  async progressOf(_machine: string, { job }: FabricCall): Promise<CallProgress | undefined> {
    // A job whose id was lost shows as a busy machine instead.
    if (!job) return undefined;
    const path = `${BASE}/layout-apply/${encodeURIComponent(job)}`;
    const reply = await this.#layout.request({ method: 'GET', path });
    if (errorSchema.safeParse(reply.json).data?.code === UNKNOWN_JOB) return undefined;
    return progressOfJob(parseReply(jobSchema, requireSuccess(reply), `job ${job}`));
  }

  async #startJob(operation: string, machine: string, deviceId: string): Promise<Receipt> {
    if (!deviceId) throw new FabricError('NotSent', `a ${operation} needs a device id`);
    const ends = (await this.#inventory(machine)).endsOfLink(deviceId);
    const reply = await this.#layout.request({
      method: 'POST',
      path: `${BASE}/layout-apply`,
      body: { procedures: [{ operationID: 1, operation, ...ends, dependencies: [] }] },
      isChange: true,
    });
    return { job: parseReply(acceptanceSchema, requireSuccess(reply), 'a new job').applyID };
  }

  async #inventory(machine: string): Promise<Inventory> {
    const node = await this.#findNode(machine);
    if (!node) throw new FabricError('NotSent', `CDIM lists no node ${machine}`, 'NoSuchMachine');
    const reply = await get(this.#configuration, '/resources?detail=true');
    return new Inventory(node, parseReply(resourcesSchema, reply, 'its resources').resources);
  }

  async #findNode(wanted: string): Promise<CdimNode | undefined> {
    return (await this.#nodes()).find(({ id }) => isSameWord(wanted, id));
  }

  async #nodes(): Promise<CdimNode[]> {
    const reply = await get(this.#configuration, '/nodes?detail=true');
    return parseReply(nodesSchema, reply, 'its nodes').nodes;
  }

  /** One job runs at a time in the whole installation, so only the newest can be unfinished. */
  async #latestJobs() {
    const query = 'fields=procedures&sortBy=startedAt&orderBy=desc&limit=1';
    const reply = await get(this.#layout, `/layout-apply?${query}`);
    return parseReply(jobListSchema, reply, 'its jobs').applyResults ?? [];
  }
}

async function get(endpoint: Endpoint, path: string): Promise<FabricReply> {
  return requireSuccess(await endpoint.request({ method: 'GET', path: BASE + path }));
}

function requireSuccess(reply: FabricReply): FabricReply {
  if (reply.status < 300) return reply;
  const error = errorSchema.safeParse(reply.json).data;
  const said = error && `${error.code} ${error.message ?? ''}`;
  throw refusal(reply, said, error?.code === ANOTHER_JOB_RUNS ? 'Busy' : undefined);
}

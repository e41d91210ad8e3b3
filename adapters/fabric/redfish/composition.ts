import type { Logger } from 'pino';
import type { FabricCall } from '../../../model/resources/composability.ts';
import type { Node } from '../../../model/resources/core.ts';
import type { FabricRequest } from '../endpoint.ts';
import {
  FabricError,
  type CallProgress,
  type Fabric,
  type FabricMachine,
  type Offer,
  type Receipt,
} from '../fabric.ts';
import { refusal } from '../replies.ts';
import { BlockPool, type FreeGpus } from './block-pool.ts';
import { isComposing, isFree, readBlock, toDevice, type Block } from './blocks.ts';
import { reasonIn, serviceSchema, systemSchema } from './schemas.ts';
import { fetched, requireSuccess, type RedfishSession } from './session.ts';
import { SystemDirectory } from './system-directory.ts';
import { progressOfTask } from './tasks.ts';

const link = (uri: string) => ({ '@odata.id': uri });

/** Standard Redfish composition. A machine is a system's URI, and a device a resource block's. */
export class RedfishComposition implements Fabric {
  /** A processor has a UUID, but nothing promises that it is NVIDIA's. */
  readonly knowsUuids = false;
  readonly #session: RedfishSession;
  readonly #directory: SystemDirectory;
  readonly #pool: BlockPool;

  constructor(session: RedfishSession, log: Logger) {
    this.#pool = new BlockPool(session, log);
    this.#session = session;
    this.#directory = new SystemDirectory(session);
  }

  machineOf(node: Node): Promise<string> {
    return this.#directory.find(node);
  }

  async probe(): Promise<void> {
    await this.#blockCollection();
  }

  async readMachine(machine: string): Promise<FabricMachine> {
    const blocks = await this.#readBlocks((await this.#composedSystem(machine)).blocks);
    const composing = blocks.find(isComposing);
    return {
      busyWith: composing && `composing ${composing.uri}`,
      gpus: blocks.filter(({ gpu }) => gpu).map((block) => toDevice(block, machine)),
    };
  }

  async isOff(machine: string): Promise<boolean> {
    return (await this.#system(machine)).PowerState === 'Off';
  }

  async offers(machine: string, model: string): Promise<Offer[]> {
    const { uris, remarks } = await this.#freeGpus(machine, model);
    if (uris.length === 0 && remarks.length > 0)
      throw new FabricError('NotSent', remarks.join('; '), 'PoolEmpty');
    return uris.map((device) => ({ device }));
  }

  async freeCount(machine: string, model: string): Promise<number> {
    return (await this.freeDevices(machine, model)).length;
  }

  async freeDevices(machine: string, model: string): Promise<string[]> {
    return (await this.#freeGpus(machine, model)).uris;
  }

  /** The zones of the machine's own blocks. Its GPUs come and go, and so do not count. */
  async poolOf(machine: string): Promise<string> {
    const blocks = await this.#readBlocks((await this.#composedSystem(machine)).blocks);
    const zones = blocks.flatMap(({ gpu, Links }) => (gpu ? [] : (Links?.Zones ?? [])));
    return [...new Set(zones)].sort().join(' ');
  }

  attach(machine: string, _model: string, { device = '' }: Offer): Promise<Receipt> {
    return this.#change('Add', machine, device);
  }

  detach(machine: string, deviceId: string): Promise<Receipt> {
    return this.#change('Remove', machine, deviceId);
  }

  async progressOf(_machine: string, call: FabricCall): Promise<CallProgress | undefined> {
    const { job, device } = call;
    const progress =
      job && progressOfTask(job, await this.#session.request({ method: 'GET', path: job }));
    if (progress) return progress;
    // The block shows a task whose monitor was lost, before the system does.
    const isRunning = device && isComposing(await readBlock(this.#session, device));
    return isRunning ? { state: 'Running', message: `${device} is being composed` } : undefined;
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  async #freeGpus(machine: string, model: string): Promise<FreeGpus> {
    const { blocks: own } = await this.#composedSystem(machine);
    const all = await this.#session.members(await this.#blockCollection());
    const others = all.filter((uri) => !own.includes(uri));
    return this.#pool.findFree(others, model, await this.#readBlocks(own));
  }

  async #change(verb: 'Add' | 'Remove', machine: string, uri: string): Promise<Receipt> {
    const block = uri.startsWith('/') ? await readBlock(this.#session, uri) : undefined;
    if (!block?.gpu) throw new FabricError('NotSent', `"${uri}" is not a block of one GPU`);
    if (verb === 'Add' && !isFree(block))
      throw new FabricError('NotSent', `${uri} has just been taken`, 'Busy');

    const request = await this.#requestFor(verb, machine, block);
    const reply = requireSuccess(await this.#session.request({ ...request, isChange: true }));
    return { job: reply.status === 202 ? reply.headers.location : undefined };
  }

  async #requestFor(verb: 'Add' | 'Remove', machine: string, block: Block): Promise<FabricRequest> {
    const { Actions, etag, blocks } = await this.#composedSystem(machine);
    const target = Actions?.[`#ComputerSystem.${verb}ResourceBlock`]?.target;
    if (target) {
      const etags = { ResourceBlockETag: block.etag, ComputerSystemETag: etag };
      return { method: 'POST', path: target, body: { ResourceBlock: link(block.uri), ...etags } };
    }
    // The whole list is replaced, so the ETag is what keeps a stale one from dropping other blocks.
    const others = blocks.filter((uri) => uri !== block.uri);
    const wanted = verb === 'Add' ? [...others, block.uri] : others;
    return {
      method: 'PATCH',
      path: machine,
      headers: etag ? { 'if-match': etag } : {},
      body: { Links: { ResourceBlocks: wanted.map(link) } },
    };
  }

  async #system(machine: string) {
    const reply = await this.#session.request({ method: 'GET', path: machine });
    const reason = reasonIn(reply.json);
    if (reply.status === 404 && reason) throw refusal(reply, reason, 'NoSuchMachine');
    return fetched(systemSchema, machine, reply);
  }

  // To build on a list that is wrongly empty would take the system apart.
  async #composedSystem(machine: string) {
    const system = await this.#system(machine);
    const blocks = system.Links?.ResourceBlocks ?? [];
    if (blocks.length === 0) throw new FabricError('NotSent', `${machine} lists no resource block`);
    return { ...system, blocks };
  }

  async #blockCollection(): Promise<string> {
    const { CompositionService: uri } = await this.#session.root();
    const service = await this.#session.get(serviceSchema, uri);
    if (service.ServiceEnabled === false) throw new FabricError('NotSent', `${uri} is disabled`);
    return service.ResourceBlocks;
  }

  // One at a time, since a management controller is a small computer.
  async #readBlocks(uris: string[]): Promise<Block[]> {
    const blocks: Block[] = [];
    for (const uri of uris) blocks.push(await readBlock(this.#session, uri));
    return blocks;
  }
}

import type { FabricReply } from '../endpoint.ts';
import {
  FabricError,
  type Fabric,
  type FabricMachine,
  type Offer,
  type Receipt,
} from '../fabric.ts';
import { parseReply } from '../replies.ts';
import { machinePath, type FsasApi } from './api.ts';
import {
  fabricIdIn,
  freeCountSchema,
  machineListSchema,
  parseMachine,
  showsMachineOff,
} from './fabric-manager-replies.ts';

const BASE = '/fabric_manager/api/v1';
/** How CoHDI's mocks say it, whatever their free count is. */
const EMPTY_POOL = /no_available_resources|insufficient_resources/;

export interface FsasOptions {
  api: FsasApi;
  tenant: string;
  machineOf: Fabric['machineOf'];
}

/** The Fsas Fabric Manager API. It picks the device, and answers when the change is done. */
export class FsasFabricManager implements Fabric {
  readonly knowsUuids = true;
  readonly machineOf: Fabric['machineOf'];
  readonly #options: FsasOptions;

  constructor(options: FsasOptions) {
    this.#options = options;
    this.machineOf = options.machineOf;
  }

  async probe(): Promise<void> {
    parseReply(machineListSchema, await this.#get('/machines'), 'its machines');
  }

  async readMachine(machine: string): Promise<FabricMachine> {
    return parseMachine(await this.#get(machinePath(machine)), machine);
  }

  async isOff(machine: string): Promise<boolean> {
    return showsMachineOff(await this.#get(machinePath(machine)), machine);
  }

  offers(): Promise<Offer[]> {
    return Promise.resolve([{}]);
  }

  async freeCount(machine: string, model: string): Promise<number> {
    const query = { res_type: 'gpu', condition: JSON.stringify(modelCondition(model)) };
    const reply = await this.#get(`${machinePath(machine)}/available-reserved-resources`, query);
    return parseReply(freeCountSchema, reply, 'its free GPUs').reserved_res_num_per_fabric;
  }

  async poolOf(machine: string): Promise<string> {
    return fabricIdIn(await this.#get(machinePath(machine)), machine);
  }

  async attach(machine: string, model: string): Promise<Receipt> {
    try {
      const res_spec = { condition: [modelCondition(model)] };
      const reply = await this.#update('PATCH', machine, { res_spec });
      return { gpus: parseMachine(reply, machine).gpus };
    } catch (error) {
      throw await this.explainRefusal(error, machine, model);
    }
  }

  async detach(machine: string, deviceId: string): Promise<Receipt> {
    // Without an id, a fabric manager may release every device of the machine.
    if (!deviceId) throw new FabricError('NotSent', 'a detach needs a device id');
    await this.#update('DELETE', machine, { res_uuid: deviceId });
    return {};
  }

  /** Its error codes are not public, so it is mostly the free count that tells an empty pool. */
  async explainRefusal(error: unknown, machine: string, model: string): Promise<unknown> {
    if (!(error instanceof FabricError) || error.outcome !== 'Answered') return error;
    const isEmpty =
      EMPTY_POOL.test(error.message) ||
      (await this.freeCount(machine, model).catch(() => undefined)) === 0;
    return isEmpty ? new FabricError('Answered', error.message, 'PoolEmpty') : error;
  }

  // The only place that sends a change: a DELETE without /update would destroy the machine.
  #update(method: 'PATCH' | 'DELETE', machine: string, device: object): Promise<FabricReply> {
    const resources = [{ res_specs: [{ res_type: 'gpu', res_num: 1, ...device }] }];
    const tenants = {
      tenant_uuid: this.#options.tenant,
      machines: [{ mach_uuid: machine, resources }],
    };
    return this.#options.api.call(method, this.#url(`${machinePath(machine)}/update`), { tenants });
  }

  #get(path: string, query = {}): Promise<FabricReply> {
    return this.#options.api.call('GET', this.#url(path, query));
  }

  #url(path: string, query = {}): string {
    const search = new URLSearchParams({ tenant_uuid: this.#options.tenant, ...query });
    return `${BASE}${path}?${search.toString()}`;
  }
}

function modelCondition(model: string) {
  return { column: 'model', operator: 'eq', value: model };
}

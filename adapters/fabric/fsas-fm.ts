import { messageOf } from '../../model/errors.ts';
import type { Node } from '../../model/resources/core.ts';
import { FabricError, type Fabric, type FabricDevice, type FabricMachine } from './fabric.ts';
import { parseMachine, toFabricError } from './fsas-fm-replies.ts';
import type { FsasTokens } from './fsas-tokens.ts';
import type { FabricReply, HttpsEndpoint } from './https-endpoint.ts';

const BASE = '/fabric_manager/api/v1';
const MACHINE_ID = /^[\w-]+$/;
const PROVIDER_PREFIX = 'fsas-cdi://';

export interface FsasFmOptions {
  endpoint: HttpsEndpoint;
  tokens: FsasTokens;
  tenant: string;
  changeTimeoutMs: number;
  /** Runs just before each change, and stops it by throwing. */
  guardChange: () => void;
}

/** The Fsas Fabric Manager API. */
export class FsasFabricManager implements Fabric {
  readonly #options: FsasFmOptions;

  constructor(options: FsasFmOptions) {
    this.#options = options;
  }

  machineOf({ metadata, spec: { providerID = '' } }: Node): string {
    const machine = providerID.slice(PROVIDER_PREFIX.length);
    if (providerID.startsWith(PROVIDER_PREFIX) && MACHINE_ID.test(machine)) return machine;
    throw new Error(
      `node ${metadata.name} is not on the fabric: its spec.providerID is "${providerID}", not ${PROVIDER_PREFIX}<machine uuid>`,
    );
  }

  async probe(): Promise<void> {
    const { json } = await this.#call('GET', '/machines');
    if (json === undefined)
      throw new Error('the fabric manager answered with something that is not JSON');
  }

  async readMachine(machine: string): Promise<FabricMachine> {
    return parseMachine(await this.#call('GET', machinePath(machine)), machine);
  }

  async attach(machine: string, model: string): Promise<FabricDevice[]> {
    const condition = [{ column: 'model', operator: 'eq', value: model }];
    const reply = await this.#update('PATCH', machine, { res_spec: { condition } });
    return parseMachine(reply, machine).gpus;
  }

  async detach(machine: string, deviceId: string): Promise<void> {
    // Without an id, a fabric manager may release every device of the machine.
    if (!deviceId) throw new FabricError('NotSent', 'a detach needs a device id');
    await this.#update('DELETE', machine, { res_uuid: deviceId });
  }

  // The only place that sends a change: a DELETE without /update would destroy the machine.
  #update(method: 'PATCH' | 'DELETE', machine: string, device: object): Promise<FabricReply> {
    const resources = [{ res_specs: [{ res_type: 'gpu', res_num: 1, ...device }] }];
    const tenants = {
      tenant_uuid: this.#options.tenant,
      machines: [{ mach_uuid: machine, resources }],
    };
    return this.#call(method, `${machinePath(machine)}/update`, { tenants });
  }

  async #call(method: string, path: string, change?: object): Promise<FabricReply> {
    let reply = await this.#send(method, path, change);
    if (reply.status === 401) reply = await this.#send(method, path, change);
    if (reply.status >= 300) throw toFabricError(reply);
    return reply;
  }

  async #send(method: string, path: string, change: object | undefined): Promise<FabricReply> {
    const { endpoint, tokens, tenant, changeTimeoutMs, guardChange } = this.#options;
    let token: string;
    try {
      token = await tokens.current();
      if (change) guardChange();
    } catch (error) {
      throw new FabricError('NotSent', messageOf(error));
    }
    const reply = await endpoint.request({
      method,
      path: `${BASE}${path}?tenant_uuid=${encodeURIComponent(tenant)}`,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: change && JSON.stringify(change),
      deadlineMs: change && changeTimeoutMs,
    });
    if (reply.status === 401) tokens.discard(token);
    return reply;
  }
}

function machinePath(machine: string): string {
  if (!MACHINE_ID.test(machine))
    throw new FabricError('NotSent', `"${machine}" is not a machine id`);
  return `/machines/${machine}`;
}

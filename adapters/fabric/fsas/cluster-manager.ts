import type { FabricCall } from '../../../model/resources/composability.ts';
import { sameJson } from '../../../model/same-json.ts';
import {
  deviceIds,
  FabricError,
  type CallProgress,
  type Fabric,
  type FabricMachine,
  type Offer,
  type Receipt,
} from '../fabric.ts';
import { parseReply } from '../replies.ts';
import { machinePath, type FsasApi } from './api.ts';
import {
  countFitsList,
  nodeGroupsSchema,
  parseSpecs,
  toMachine,
  type GpuSpec,
} from './cluster-manager-replies.ts';
import { FsasFabricManager, type FsasOptions } from './fabric-manager.ts';

const BASE = '/cluster_manager/cluster_autoscaler';

/** The Fsas Cluster Manager API. It is told a new total, and works towards it in the background. */
export class FsasClusterManager implements Fabric {
  readonly knowsUuids = true;
  readonly machineOf: Fabric['machineOf'];
  readonly #api: FsasApi;
  readonly #scope: string;
  /** Only the Fabric Manager knows the free pool, and whether a machine is on. */
  readonly #fabricManager: FsasFabricManager;

  constructor(options: FsasOptions, cluster: string) {
    this.machineOf = options.machineOf;
    this.#api = options.api;
    this.#scope = `tenants/${encodeURIComponent(options.tenant)}/clusters/${encodeURIComponent(cluster)}`;
    this.#fabricManager = new FsasFabricManager(options);
  }

  async probe(): Promise<void> {
    const reply = await this.#api.call('GET', `${BASE}/v2/${this.#scope}/nodegroups`);
    parseReply(nodeGroupsSchema, reply, 'its node groups');
  }

  async readMachine(machine: string): Promise<FabricMachine> {
    return toMachine(await this.#readSpecs(machine));
  }

  isOff(machine: string): Promise<boolean> {
    return this.#fabricManager.isOff(machine);
  }

  freeCount(machine: string, model: string): Promise<number> {
    return this.#fabricManager.freeCount(machine, model);
  }

  poolOf(machine: string): Promise<string> {
    return this.#fabricManager.poolOf(machine);
  }

  async offers(machine: string, model: string, before: FabricMachine): Promise<Offer[]> {
    const specs = await this.#readSpecs(machine);
    const spec = specs.find((candidate) => candidate.model === model);
    if (!spec) {
      const models = specs.map((other) => other.model).join(', ') || 'none';
      const message = `machine ${machine} has no resource spec for model ${model}; it has: ${models}`;
      throw new FabricError('NotSent', message);
    }
    const now = toMachine(specs);
    const isOverruled =
      !before.busyWith && now.countMismatch && now.countMismatch === before.countMismatch;
    // A total that builds on a device we have not seen would get us one too many.
    if ((now.busyWith && !isOverruled) || !sameJson(deviceIds(now), deviceIds(before)))
      throw new FabricError('NotSent', `machine ${machine} has just changed`, 'Busy');
    const count = countFitsList(spec) ? spec.count : spec.devices.length;
    if (count >= spec.max) {
      const message = `machine ${machine} takes at most ${spec.max} GPUs of model ${model}`;
      throw new FabricError('NotSent', message, 'NoRoom');
    }
    return [{ spec: { id: spec.id, count: count + 1 } }];
  }

  async attach(machine: string, model: string, { spec }: Offer): Promise<Receipt> {
    if (!spec) throw new FabricError('NotSent', 'a resize needs a resource spec');
    try {
      const increase_resource_count = { spec_uuid: spec.id, device_count: spec.count };
      return await this.#resize(machine, { increase_resource_count });
    } catch (error) {
      throw await this.#fabricManager.explainRefusal(error, machine, model);
    }
  }

  async detach(machine: string, deviceId: string): Promise<Receipt> {
    const { spec, device } = (await this.#find(machine, deviceId)) ?? {};
    if (!spec || !device?.serial)
      throw new FabricError('NotSent', `machine ${machine} gives no device_id for "${deviceId}"`);
    // Not the count less one: after a failed removal that is lowered already, and could cost a second GPU.
    const device_count = spec.devices.length - 1;
    if (device_count < spec.min) {
      const message = `machine ${machine} has to keep at least ${spec.min} GPUs of model ${spec.model}`;
      throw new FabricError('NotSent', message);
    }
    const remove_resources = { spec_uuid: spec.id, device_count, devices: [device.serial] };
    return this.#resize(machine, { remove_resources });
  }

  async progressOf(machine: string, call: FabricCall): Promise<CallProgress | undefined> {
    if (call.kind !== 'Detach') return undefined;
    const device = (await this.#find(machine, call.device))?.device;
    if (device?.status !== 'REMOVE_FAILED') return undefined;
    return { state: 'Failed', message: `the device is REMOVE_FAILED: ${device.reason}` };
  }

  async #find(machine: string, deviceId: string | undefined) {
    const specs = await this.#readSpecs(machine);
    return specs
      .flatMap((spec) => spec.devices.map((device) => ({ spec, device })))
      .find(({ device }) => deviceId && device.gpu.id === deviceId);
  }

  async #readSpecs(machine: string): Promise<GpuSpec[]> {
    return parseSpecs(await this.#api.call('GET', this.#path(machine)), machine);
  }

  async #resize(machine: string, body: object): Promise<Receipt> {
    await this.#api.call('POST', `${this.#path(machine)}/actions/resize`, body);
    return {};
  }

  #path(machine: string): string {
    return `${BASE}/v3/${this.#scope}${machinePath(machine)}`;
  }
}

import * as z from 'zod';
import { uuidOfSerial } from '../../../model/gpu-uuid.ts';
import { plainLine } from '../../../model/text.ts';
import type { FabricReply } from '../endpoint.ts';
import type { FabricDevice, FabricMachine } from '../fabric.ts';
import { parseReply } from '../replies.ts';
import { conditionsSchema, healthOfOpStatus, modelIn, opStatusSchema } from './device-fields.ts';

const SETTLED_STATUSES = ['ADD_COMPLETE', 'ADD_FAILED', 'REMOVE_FAILED'];

const deviceSchema = z.object({
  device_id: z.string().nullish(),
  status: z.string().nullish(),
  status_reason: z.string().nullish(),
  detail: z.object({ res_uuid: z.string().nullish(), res_op_status: opStatusSchema }).nullish(),
});

const specSchema = z.object({
  spec_uuid: z.string().min(1),
  type: z.string(),
  min_resspec_count: z.number().nullish(),
  max_resspec_count: z.number().nullish(),
  device_count: z.number(),
  selector: z.object({ expression: z.object({ conditions: conditionsSchema }) }).nullish(),
  devices: z.array(deviceSchema).nullish(),
});

const replySchema = z.object({
  data: z.object({
    cluster: z.object({
      machine: z.object({
        resspecs: z.array(specSchema).min(1, 'the machine has no resource spec'),
      }),
    }),
  }),
});

export const nodeGroupsSchema = z.object({ nodegroups: z.array(z.unknown()).nullable() });

export interface SpecDevice {
  gpu: FabricDevice;
  /** What a removal names it by. */
  serial: string;
  status: string;
  reason: string;
}

/** One model of GPU on one machine, with its limits. */
export interface GpuSpec {
  id: string;
  model: string | undefined;
  count: number;
  min: number;
  max: number;
  devices: SpecDevice[];
}

export function parseSpecs(reply: FabricReply, machine: string): GpuSpec[] {
  const { resspecs } = parseReply(replySchema, reply, `machine ${machine}`).data.cluster.machine;
  return resspecs
    .filter(({ type }) => type === 'gpu')
    .map((spec) => {
      const model = modelIn(spec.selector?.expression.conditions);
      return {
        id: spec.spec_uuid,
        model,
        count: spec.device_count,
        min: spec.min_resspec_count ?? 0,
        max: spec.max_resspec_count ?? Infinity,
        devices: (spec.devices ?? []).map((device) => toDevice(device, model)),
      };
    });
}

export function toMachine(specs: GpuSpec[]): FabricMachine {
  const gpusOf = ({ devices }: GpuSpec) => devices.map(({ gpu }) => gpu);
  const gpus = specs.flatMap(gpusOf);
  const minimums = specs.map((spec) => ({
    model: spec.model,
    count: spec.min,
    devices: gpusOf(spec).map(({ id }) => id),
  }));
  return { ...findChange(specs, gpus), minimums, gpus: gpus.filter(({ id }) => id) };
}

/** A resize gives a new total, so none may start while the count and the list disagree. */
function findChange(
  specs: GpuSpec[],
  gpus: FabricDevice[],
): Pick<FabricMachine, 'busyWith' | 'countMismatch'> {
  const changing = gpus.find(({ health }) => health === 'Changing');
  if (changing) return { busyWith: `a device whose ${changing.remark}` };
  const mismatched = specs.filter((spec) => !countFitsList(spec));
  if (mismatched.length === 0) return {};
  const describe = ({ model, count, devices }: GpuSpec) =>
    `a resize to ${count} GPUs of model ${model}, of which it lists ${devices.length}`;
  return {
    busyWith: mismatched.map(describe).join(' and '),
    countMismatch: mismatched.map(({ count, devices }) => `${count}/${devices.length}`).join(),
  };
}

/** Whether a device that has failed is counted is not known. */
export function countFitsList({ count, devices }: GpuSpec): boolean {
  const complete = devices.filter(({ status }) => status === 'ADD_COMPLETE').length;
  return count >= complete && count <= devices.length;
}

function toDevice(device: z.infer<typeof deviceSchema>, model: string | undefined): SpecDevice {
  const serial = device.device_id ?? '';
  const status = device.status ?? '';
  const reason = plainLine(device.status_reason ?? '');
  const remark = plainLine(`status is "${status}"${reason && ` (${reason})`}`);

  let verdict = healthOfOpStatus(device.detail?.res_op_status);
  if (status === 'ADD_FAILED') verdict = { health: 'AddFailed', remark };
  // The names of the statuses in between are not public.
  if (!SETTLED_STATUSES.includes(status)) verdict = { health: 'Changing', remark };
  const id = device.detail?.res_uuid || serial;
  return { gpu: { id, uuid: uuidOfSerial(serial), model, ...verdict }, serial, status, reason };
}

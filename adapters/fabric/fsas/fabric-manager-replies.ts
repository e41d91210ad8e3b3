import * as z from 'zod';
import { uuidOfSerial } from '../../../model/gpu-uuid.ts';
import type { FabricReply } from '../endpoint.ts';
import type { FabricDevice, FabricMachine } from '../fabric.ts';
import { parseReply } from '../replies.ts';
import { conditionsSchema, healthOfOpStatus, modelIn, opStatusSchema } from './device-fields.ts';

const BUSY_STATUSES: Record<number, string> = { 20: 'adding a device', 21: 'removing a device' };
const OFF_OR_DISMANTLED = [15, 17];

const specSchema = z.object({ condition: conditionsSchema }).nullish();

const resourceSchema = z.object({
  res_uuid: z.string().min(1),
  res_type: z.string(),
  res_op_status: opStatusSchema,
  res_serial_num: z.string().nullish(),
  res_spec: specSchema,
  // Production fabric managers have been seen to spell it so.
  res_spcec: specSchema,
});

const machineSchema = z.object({
  fabric_id: z.unknown().optional(),
  mach_status: z.number().nullish(),
  resources: z.array(resourceSchema).nullish(),
});

const replySchema = z.object({
  data: z.object({ machines: z.array(machineSchema).min(1, 'it lists no machine') }),
});

export const machineListSchema = z.object({
  data: z.object({ machines: z.instanceof(Array).nullish() }),
});

export const freeCountSchema = z.object({ reserved_res_num_per_fabric: z.number() });

export function parseMachine(reply: FabricReply, machine: string): FabricMachine {
  const found = firstMachine(reply, machine);
  return {
    busyWith: BUSY_STATUSES[found?.mach_status ?? 0],
    gpus: (found?.resources ?? []).filter(({ res_type }) => res_type === 'gpu').map(toDevice),
  };
}

export function showsMachineOff(reply: FabricReply, machine: string): boolean {
  return OFF_OR_DISMANTLED.includes(firstMachine(reply, machine)?.mach_status ?? 0);
}

/** Empty if the reply names none. */
export function fabricIdIn(reply: FabricReply, machine: string): string {
  return JSON.stringify(firstMachine(reply, machine)?.fabric_id ?? undefined) ?? '';
}

function firstMachine(reply: FabricReply, machine: string) {
  return parseReply(replySchema, reply, `machine ${machine}`).data.machines[0];
}

function toDevice(resource: z.infer<typeof resourceSchema>): FabricDevice {
  return {
    id: resource.res_uuid,
    uuid: uuidOfSerial(resource.res_serial_num),
    model: modelIn((resource.res_spec ?? resource.res_spcec)?.condition),
    ...healthOfOpStatus(resource.res_op_status),
  };
}

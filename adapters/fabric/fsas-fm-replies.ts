import { z } from 'zod';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import { plainLine } from '../../model/text.ts';
import { FabricError, type FabricDevice, type FabricMachine } from './fabric.ts';
import type { FabricReply } from './https-endpoint.ts';

const ADDING_OR_REMOVING = [20, 21];
const HEALTH_BY_DIGIT: Record<string, FabricDevice['health']> = {
  0: 'OK',
  1: 'Warning',
  2: 'Critical',
};

const specSchema = z.object({
  condition: z.array(z.object({ column: z.string(), value: z.unknown() })).nullish(),
});

const resourceSchema = z.object({
  res_uuid: z.string().min(1),
  res_type: z.string(),
  res_op_status: z.string().nullish(),
  res_serial_num: z.string().nullish(),
  res_spec: specSchema.nullish(),
  // Production fabric managers have been seen to spell it so.
  res_spcec: specSchema.nullish(),
});

const machinesSchema = z.object({
  data: z.object({
    machines: z.array(
      z.object({ mach_status: z.number().nullish(), resources: z.array(resourceSchema).nullish() }),
    ),
  }),
});

const errorSchema = z.object({
  detail: z.object({ code: z.string().optional(), message: z.unknown().optional() }),
});

export function parseMachine({ json }: FabricReply, machine: string): FabricMachine {
  const parsed = machinesSchema.safeParse(json);
  const found = parsed.data?.data.machines[0];
  if (!found) {
    const problem = parsed.error ? plainLine(z.prettifyError(parsed.error)) : 'it lists no machine';
    throw new FabricError(
      'Unclear',
      `cannot read the fabric manager's reply on machine ${machine}: ${problem}`,
    );
  }
  return {
    busy: ADDING_OR_REMOVING.includes(found.mach_status ?? 0),
    gpus: (found.resources ?? []).filter(({ res_type }) => res_type === 'gpu').map(toDevice),
  };
}

function toDevice(resource: z.infer<typeof resourceSchema>): FabricDevice {
  const conditions = (resource.res_spec ?? resource.res_spcec)?.condition;
  const model = conditions?.find(({ column }) => column === 'model')?.value;
  const serial = resource.res_serial_num ?? '';
  return {
    id: resource.res_uuid,
    uuid: canonicalUuid(serial) ?? canonicalUuid(`GPU-${serial}`),
    model: typeof model === 'string' ? model : undefined,
    health: HEALTH_BY_DIGIT[resource.res_op_status?.[0] ?? ''] ?? 'Unknown',
  };
}

export function toFabricError({ status, json }: FabricReply): FabricError {
  const detail = errorSchema.safeParse(json).data?.detail;
  const text =
    typeof detail?.message === 'string' ? detail.message : JSON.stringify(detail?.message ?? json);
  const said = plainLine(`${detail?.code ?? ''} ${text ?? 'a reply that is not JSON'}`);
  // A timeout or a bare 5xx may come from a proxy, while the fabric manager works on.
  const hasEnded = ![408, 504].includes(status) && (status < 500 || detail !== undefined);
  return new FabricError(
    hasEnded ? 'Answered' : 'Unclear',
    `the fabric manager answered HTTP ${status}: ${said}`,
  );
}

// What both Fsas managers say of a device in the same way.
import * as z from 'zod';
import { plainLine } from '../../../model/text.ts';
import type { FabricDevice } from '../fabric.ts';

const HEALTH_BY_DIGIT: Record<string, FabricDevice['health']> = {
  0: 'OK',
  1: 'Warning',
  2: 'Critical',
};

export const conditionsSchema = z
  .array(z.object({ column: z.string(), value: z.unknown() }))
  .nullish();

/** Of any type, so that one odd device does not make its whole machine unreadable. */
export const opStatusSchema = z.unknown().optional();

export function modelIn(conditions: z.infer<typeof conditionsSchema>): string | undefined {
  const model = conditions?.find(({ column }) => column === 'model')?.value;
  return typeof model === 'string' ? model : undefined;
}

export function healthOfOpStatus(
  status: unknown,
): Pick<FabricDevice, 'health' | 'remark' | 'isHealthMissing'> {
  const digit = typeof status === 'string' ? status.charAt(0) : '';
  const health = HEALTH_BY_DIGIT[digit] ?? 'Unknown';
  if (health === 'OK') return { health };
  const remark = plainLine(`res_op_status is ${JSON.stringify(status) ?? 'missing'}`);
  return { health, remark, isHealthMissing: (status ?? '') === '' };
}

import * as z from 'zod';
import { LIMITS } from '../limits.ts';
import { MINUTE, SECOND } from '../time.ts';
import { nodeFilterShape } from './node-filter.ts';
import {
  commandLine,
  duration,
  listOf,
  mapOf,
  oneOf,
  oneOfInAnyCase,
  onOff,
  text,
  uniqueBy,
  wholeNumber,
  type ValueType,
} from './value-types.ts';

export const CUSTOM_CHECK_NAME = /^[a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?$/;

const NAME_RULE = 'allowed: up to 63 letters, digits, "-", "_" and "."';

const customCheckSchema = mapOf({
  name: z.string({ error: NAME_RULE }).regex(CUSTOM_CHECK_NAME, NAME_RULE),
  command: commandLine.schema,
  faultClass: oneOfInAnyCase('hardware', 'workload').schema,
  scope: oneOf('node', 'gpu').schema.default('node'),
  result: oneOf('exitCode', 'json').schema.default('exitCode'),
  failExitCodes: listOf(wholeNumber(1, 255)).default([1]),
  interval: duration('50ms').schema.default(MINUTE),
  timeout: duration('100ms').schema.default(30 * SECOND),
  onHost: onOff.schema.default(false),
  models: listOf(text('model')).optional(),
  ...nodeFilterShape,
});

export type CustomCheck = z.infer<typeof customCheckSchema>;

export const customChecks: ValueType<CustomCheck[]> = {
  placeholder: 'yaml',
  schema: uniqueBy(
    z
      .array(customCheckSchema, { error: 'allowed: a list of checks' })
      .max(LIMITS.customChecks, `allowed: up to ${LIMITS.customChecks} checks`),
    'name',
    'allowed: a name that no other check has',
  ),
};

import * as z from 'zod';
import { openEnum, withFallback } from './open-enum.ts';

/** Why a node's bad GPUs cannot be taken out one at a time. */
export const CORDON_CAUSES = withFallback(
  {
    DevicePlugin: 'a device plugin hands out its GPUs, and device taints do not apply to those',
    RulesNotServed: 'the cluster does not serve DeviceTaintRules',
    GateOff: 'a feature gate for device taints is off, so DeviceTaintRules do nothing',
    UnsafeVersion: 'a DeviceTaintRule can crash the scheduler of Kubernetes 1.36.0 to 1.36.2',
    Setting: 'the node is within --cordoning',
  },
  'another release has decided so',
);

export type CordonCause = keyof typeof CORDON_CAUSES;

export const isolationSchema = z.object({
  mode: openEnum(['DeviceTaint', 'Cordon']),
  cause: openEnum(Object.keys(CORDON_CAUSES) as [CordonCause, ...CordonCause[]])
    .optional()
    .describe('Why device taints cannot be used.'),
});

export type Isolation = z.infer<typeof isolationSchema>;

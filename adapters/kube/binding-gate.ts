import {
  BINDING_CONDITION,
  FAILURE_CONDITIONS,
  OFFER_PREFIX,
  POOL_OFFERS,
} from '../../model/resources/pool-offer.ts';
import { objectPath, type KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

export const BINDING_GATE_OFF = 'the API server does not keep the binding conditions of a device';
export const BINDING_GATE_FIX =
  'use Kubernetes 1.34 or later, and set the feature gates DRADeviceBindingConditions and DRAResourceClaimDeviceStatus on the API server and the scheduler';

/** Without its gates the API server drops them silently, and a placeholder would bind a pod. */
export async function keepsBindingConditions(client: KubeClient, driver: string): Promise<boolean> {
  const name = `${OFFER_PREFIX}dry-run`;
  const device = {
    name: 'placeholder',
    bindingConditions: [BINDING_CONDITION],
    bindingFailureConditions: FAILURE_CONDITIONS,
  };
  const pool = { name, generation: 1, resourceSliceCount: 1 };
  try {
    const { spec } = (await client.transport.json({
      method: 'POST',
      path: objectPath(POOL_OFFERS, 'v1', {}),
      query: { dryRun: 'All' },
      body: { metadata: { name }, spec: { driver, pool, allNodes: true, devices: [device] } },
    })) as { spec: { devices: Partial<typeof device>[] } };
    return spec.devices[0]?.bindingConditions !== undefined;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

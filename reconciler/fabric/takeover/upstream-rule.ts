import type { KubeClient } from '../../../adapters/kube/client.ts';
import { DEVICE_TAINT_RULES } from '../../../model/resources/dra.ts';
import type { ResourceRun } from '../machines/resource-run.ts';

const UPSTREAM_TAINT_KEY = 'k8s.io/device-uuid';

/** Removes the rule that CoHDI's operator wrote for this resource's detach, if there is one. */
export async function dropUpstreamRule(
  client: KubeClient,
  { view, resource }: ResourceRun,
): Promise<void> {
  if (!view.rules.isServed) return;
  const rule = await client.get(DEVICE_TAINT_RULES, { name: `${resource.metadata.name}-taint` });
  if (rule?.spec.taint.key === UPSTREAM_TAINT_KEY)
    await client.delete(DEVICE_TAINT_RULES, rule.metadata);
}

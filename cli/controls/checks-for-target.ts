import type { KubeClient } from '../../adapters/kube/client.ts';
import { UsageError } from '../../model/errors.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import { NODES } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { requiredChecks } from '../../reconciler/policy/required-checks.ts';
import { isClaimable } from '../../reconciler/policy/retest.ts';
import { profileNamed } from '../../vendors/vendor-profile.ts';
import { VENDOR_PROFILES } from '../vendor-profiles.ts';
import { gpusOf, gpusOn, type GpuOnNode, type Target } from './target.ts';

/** For each GPU of the target, those of these checks that the controller would have it pass. */
export async function findChecksFor(
  client: KubeClient,
  target: Target,
  activeChecks: ActiveCheck[],
): Promise<{ gpu: GpuOnNode; checks: ActiveCheck[] }[]> {
  const gpus = await gpusOf(client, target);
  const first = gpus[0]?.status;
  if (!first) return [];
  const isNode = 'node' in target;
  const site = {
    activeChecks,
    node: isNode ? target.node : await client.get(NODES, { name: first.node }),
    isTraining: first.profile === 'training',
    gpus: (isNode ? gpus : await gpusOn(client, first.node)).map(({ status }) => testable(status)),
  };
  return gpus.map((gpu) => ({
    gpu,
    checks: requiredChecks('Requested', testable(gpu.status), site),
  }));
}

function testable(status: GpuStatus) {
  const { uuid, model, vendor } = status;
  const profile = profileNamed(VENDOR_PROFILES, vendor);
  return { uuid, model, vendor, isClaimable: isClaimable(status, profile) };
}

export function assertCanRun({ metadata, status }: ActiveCheck): void {
  const [ready] = status?.conditions ?? [];
  if (ready?.status === 'False')
    throw new UsageError(`${metadata.name} cannot run: ${ready.message}`);
}

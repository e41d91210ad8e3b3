import type { KubeClient } from '../../adapters/kube/client.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import { NODES } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { requiredChecks } from '../../reconciler/policy/required-checks.ts';
import { isClaimable } from '../../reconciler/policy/retest.ts';
import { NVIDIA_PROFILE } from '../../vendors/nvidia/profile.ts';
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
  return {
    uuid: status.uuid,
    model: status.model,
    isClaimable: isClaimable(status, NVIDIA_PROFILE),
  };
}

// A Gpu's status in the standard form that `kubectl wait` and GitOps tools read.
import { worstFirst } from '../../model/finding.ts';
import { isBroken, knownHealth } from '../../model/health.ts';
import { describeTaint, keepsPodsAway } from '../../model/resources/dra.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { withCondition, type Condition } from '../../model/resources/metadata.ts';

type Verdict = Pick<Condition, 'status' | 'reason' | 'message'>;

/**
 * They follow from the rest of the status, so they change in the same write.
 * `observedGeneration` is that of the spec from which the holds were planned.
 */
export function conditionsOf(
  gpu: GpuStatus,
  previous: Condition[] | undefined,
  observedGeneration: number | undefined,
  now: number,
): Condition[] {
  const verdicts = { Healthy: healthy(gpu), Held: held(gpu), Ready: ready(gpu) };
  return Object.entries(verdicts).reduce(
    (conditions, [type, verdict]) =>
      withCondition(conditions, { type, ...verdict, observedGeneration }, now),
    previous ?? [],
  );
}

function healthy({ node, health, findings, retiredAt }: GpuStatus): Verdict {
  if (retiredAt)
    return { status: 'Unknown', reason: 'Retired', message: `The GPU has left ${node}` };
  if (health === 'Healthy') return { status: 'True', reason: health, message: 'No fault found' };
  const [worst] = worstFirst(findings);
  return {
    status: knownHealth(health) === 'Unknown' ? 'Unknown' : 'False',
    reason: worst?.reason ?? health,
    message: worst ? `${health}: ${worst.message}` : health,
  };
}

function held(gpu: GpuStatus): Verdict {
  const [strongest] = holdsInForce(gpu);
  return strongest
    ? { status: 'True', reason: strongest.reason, message: strongest.message }
    : { status: 'False', reason: 'NoHold', message: 'No hold is in force' };
}

function ready(gpu: GpuStatus): Verdict {
  if (holdsInForce(gpu).length > 0) return { ...held(gpu), status: 'False' };
  if (gpu.retiredAt || isBroken(gpu.health)) return { ...healthy(gpu), status: 'False' };
  const taint = gpu.driverTaints?.find(keepsPodsAway);
  if (taint) {
    const message = `The DRA driver has tainted the GPU with ${describeTaint(taint)}`;
    return { status: 'False', reason: 'DriverTaint', message };
  }
  if (gpu.pluginRestart)
    return { status: 'False', reason: 'PluginRestart', message: 'The plugin has to be restarted' };
  if (knownHealth(gpu.health) === 'Unknown') return healthy(gpu);
  return { status: 'True', reason: 'InService', message: 'The GPU is in service' };
}

import { expect, test } from 'vitest';
import { BRAKES_HOLD } from '../../lab/invariants/brakes-hold.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { GPU_LABEL } from '../../model/resources/gpu.ts';
import { HOUR, isoTime, SECOND } from '../../model/time.ts';
import { MadeUpNode, START, uuidOf } from '../reconciler/policy/made-up-node.ts';

const HEALTHY = new MadeUpNode(1).status();
const HOLD = { owner: 'Check', reason: 'FellOffBus', action: 'Taint', budget: 'Hardware' };
const HELD = { holds: [{ ...HOLD, since: isoTime(START) }] };
const BEHIND_CORDON = { node: 'cordoned', isolation: { mode: 'Cordon' } };

function gpu(index, status, createdAt = START - HOUR) {
  const uuid = uuidOf(index);
  const metadata = { name: gpuName(uuid), creationTimestamp: isoTime(createdAt) };
  return { metadata, status: { ...HEALTHY, uuid, ...status } };
}

// The budget is two. A cordon has taken one GPU, and another arrives behind it.
test.each([
  ['after the rule', START + SECOND, true, 0],
  ['before the rule', START - SECOND, true, 1],
  ['before a hold that has no rule yet', START + SECOND, false, 1],
])('a GPU that arrives behind a cordon %s', (_, arrivedAt, hasRule, breaches) => {
  const [before, after] = [gpu(0, {}), gpu(0, HELD)];
  const gpus = [before, gpu(1, { ...BEHIND_CORDON, ...HELD }), gpu(2, BEHIND_CORDON, arrivedAt)];
  const labels = { [GPU_LABEL]: before.metadata.name };
  const snapshot = {
    ...{ now: START + 2 * SECOND, settings: { budgetGpus: 2, budgetPercent: 0 }, gpus },
    rules: hasRule ? [{ metadata: { labels, creationTimestamp: isoTime(START) } }] : [],
    cards: gpus.map(({ status }) => status),
    nodes: [HEALTHY.node, 'cordoned'].map((name) => ({
      metadata: { name, creationTimestamp: isoTime(START - HOUR) },
    })),
  };
  const action = { kind: 'Gpu', before, after };
  expect([...BRAKES_HOLD.onAction(action, snapshot)]).toHaveLength(breaches);
});

import type { Store } from '../../adapters/kube/store.ts';
import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { sameJson } from '../../model/same-json.ts';

/** How long each rule has kept the scheduler off its device, as this process has seen it. */
export class RuleAges {
  readonly #seenAt = new Map<string, number>();

  constructor(rules: Store<DeviceTaintRule>) {
    rules.onChange((rule, previous) => {
      if (previous && !rule) this.#seenAt.delete(previous.metadata.name);
      if (rule && !sameJson(substance(rule), previous && substance(previous))) {
        this.#seenAt.set(rule.metadata.name, performance.now());
      }
    });
  }

  ageMs(name: string): number {
    return performance.now() - (this.#seenAt.get(name) ?? performance.now());
  }
}

function substance({ metadata, spec }: DeviceTaintRule) {
  const blocksAllocation = ['NoSchedule', 'NoExecute'].includes(spec.taint.effect);
  return [metadata.uid, spec.deviceSelector, spec.taint.key, blocksAllocation];
}

import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { selectedBy, subjectOf, type Deed, type Invariant } from './scene.ts';

export const OBSERVE_ONLY_OBSERVES: Invariant = {
  title: 'Observe mode taints nothing, evicts nothing, and changes no host or fabric',

  *onDeed(deed, { settings }) {
    if (settings.mode === 'observe' && isIntervention(deed))
      yield `observe mode intervened: ${deed.kind}`;
  },

  *atRest({ settings, rules }) {
    for (const rule of settings.mode === 'observe' ? rules.filter(subjectOf) : []) {
      if (rule.spec.taint.effect === 'NoExecute')
        yield `the rule ${rule.metadata.name} goes on evicting in observe mode`;
    }
  },
};

function isIntervention(deed: Deed): boolean {
  switch (deed.kind) {
    case 'Gpu':
      return false;
    case 'Rule':
      return deed.after !== undefined && !stopsEvicting(deed.before, deed.after);
    case 'Node':
      return Boolean(deed.after?.spec.unschedulable && !deed.before?.spec.unschedulable);
    case 'GpuNode':
      return Boolean(
        deed.after?.spec?.order && deed.after.spec.order.id !== deed.before?.spec?.order?.id,
      );
    default:
      return true;
  }
}

function stopsEvicting(before: DeviceTaintRule | undefined, after: DeviceTaintRule): boolean {
  return (
    before?.spec.taint.effect === 'NoExecute' &&
    after.spec.taint.effect === 'NoSchedule' &&
    selectedBy(before) === selectedBy(after)
  );
}

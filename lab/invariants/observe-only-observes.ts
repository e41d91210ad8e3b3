import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { selectedBy, subjectOf, type Action, type Invariant } from './snapshot.ts';

export const OBSERVE_ONLY_OBSERVES: Invariant = {
  title: 'Observe mode taints nothing, evicts nothing, and changes no host or fabric',

  *onAction(action, { settings }) {
    if (settings.mode === 'observe' && isIntervention(action))
      yield `observe mode intervened: ${action.kind}`;
  },

  *atRest({ settings, rules }) {
    for (const rule of settings.mode === 'observe' ? rules.filter(subjectOf) : []) {
      if (rule.spec.taint.effect === 'NoExecute')
        yield `the rule ${rule.metadata.name} goes on evicting in observe mode`;
    }
  },
};

function isIntervention(action: Action): boolean {
  switch (action.kind) {
    case 'Gpu':
    case 'Binding':
    case 'Restraint':
      return false;
    case 'Rule':
      return action.after !== undefined && !stopsEvicting(action.before, action.after);
    case 'Node':
      return Boolean(action.after?.spec.unschedulable && !action.before?.spec.unschedulable);
    case 'GpuNode':
      return Boolean(
        action.after?.spec?.order && action.after.spec.order.id !== action.before?.spec?.order?.id,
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

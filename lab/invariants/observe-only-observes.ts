import type { Deed, Invariant } from './scene.ts';

export const OBSERVE_ONLY_OBSERVES: Invariant = {
  title: 'Observe mode taints nothing, evicts nothing, and changes no host or fabric',

  *onDeed(deed, { settings }) {
    if (settings.mode === 'observe' && isIntervention(deed))
      yield `observe mode intervened: ${deed.kind}`;
  },
};

function isIntervention(deed: Deed): boolean {
  switch (deed.kind) {
    case 'Gpu':
      return false;
    case 'Rule':
      return deed.after !== undefined;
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

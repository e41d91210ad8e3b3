import { SECOND } from '../../../model/time.ts';

/** A controller that works knows of a restraint by then, and has withdrawn its offers. */
const GRACE_MS = 10 * SECOND;

/** Has the offers judged while nothing may be on offer. */
export function watchRestraints(world) {
  const { clock, store, fabric, judge } = world;
  const restraints = {
    'the mode is observe': () => world.settings.mode === 'observe',
    'the fleet is paused': () => store.get('gpupauses', 'fleet'),
    'the fabric is down': () => fabric.downUntil > clock.now,
  };
  const since = {};
  let mishaps = 0;
  const look = () => {
    const { isDead, frozenUntil, link } = world.activeReplica;
    const isBlind = link.hasStaleCache || world.unwatchableUntil.pods > clock.now;
    const isHindered = isDead || frozenUntil > clock.now || isBlind || world.apiMishaps > mishaps;
    mishaps = world.apiMishaps;
    for (const [cause, isInForce] of Object.entries(restraints)) {
      since[cause] = isInForce() && !isHindered ? (since[cause] ?? clock.now) : undefined;
      if (!(clock.now - since[cause] >= GRACE_MS)) continue;
      judge.count(`no offer while ${cause}`);
      judge.check({ kind: 'Restraint', cause });
    }
  };
  clock.every(SECOND, look);
}

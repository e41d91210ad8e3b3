import { MINUTE } from '../../model/time.ts';
import {
  flapFabric,
  hangSmi,
  observeForASpell,
  recreateNode,
  restartApiServer,
  skewClocks,
  slowFabric,
} from './cluster-faults.ts';
import type { Injection } from './injection.ts';
import {
  anyAgent,
  expire,
  freezePast,
  jumpClock,
  kill,
  killableAgent,
  leader,
  midWrite,
  mute,
  on,
  throttle,
} from './process-faults.ts';
import { AGENT_LEASE_MS } from './settings.ts';

const CONTROLLER_WATCHES = ['', 'gpunodes', 'resourceclaims', 'resourceslices', 'composable'];

export const INJECTIONS: Injection[] = [
  { name: 'SIGKILL of the leader', endsLeader: true, inject: on(midWrite(leader), kill) },
  { name: 'SIGKILL of an agent', inject: on(midWrite(killableAgent), kill) },
  {
    name: 'SIGSTOP of the leader',
    endsLeader: true,
    inject: on(
      midWrite(leader),
      freezePast(({ leaderLeaseMs }) => leaderLeaseMs),
    ),
  },
  {
    name: 'SIGSTOP of an agent',
    inject: on(
      midWrite(anyAgent),
      freezePast(() => AGENT_LEASE_MS),
    ),
  },
  { name: 'API server restart', endsLeader: true, inject: restartApiServer },
  { name: 'mute watches of the leader', inject: on(leader, mute(CONTROLLER_WATCHES)) },
  { name: 'mute watches of an agent', inject: on(anyAgent, mute([''])) },
  { name: 'expired watches of the leader', inject: on(leader, expire) },
  { name: 'expired watches of an agent', inject: on(anyAgent, expire) },
  { name: '429s for the leader', endsLeader: true, inject: on(leader, throttle) },
  { name: '429s for an agent', inject: on(anyAgent, throttle) },
  { name: 'clock jumps of the leader', inject: on(leader, jumpClock) },
  { name: 'clock jumps of an agent', inject: on(anyAgent, jumpClock) },
  { name: 'slow fabric', inject: slowFabric },
  { name: 'flapping fabric', inject: flapFabric },
  { name: 'hung nvidia-smi', inject: hangSmi },
  { name: 're-created Node', inject: recreateNode },
  { name: 'skewed clocks of the controllers', inject: skewClocks },
  {
    name: 'spell in observe mode',
    endsLeader: true,
    leastRunMs: 3 * MINUTE,
    inject: observeForASpell,
  },
];

export function injectionsFor(durationMs: number): Injection[] {
  return INJECTIONS.filter(({ leastRunMs = 0 }) => durationMs >= leastRunMs);
}

import { pause } from '../../adapters/timing.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import type { Mishap } from '../fabrics/simulator.ts';
import type { Arena } from './arena.ts';
import type { Dice } from './dice.ts';
import type { Replica } from './replica.ts';
import {
  AGENT_LEASE_MS,
  FABRIC_CALL_TIMEOUT_MS,
  LEADER_LEASE_MS,
  PROBE_TIMEOUT_MS,
} from './settings.ts';

const CONTROLLER_WATCHES = ['', 'gpunodes', 'resourceclaims', 'resourceslices', 'composable'];
const MISHAPS: Mishap[] = ['requestLost', 'replyLost', 'gatewayError', 'changeFails'];
const JUMP_MINUTES = [2, 45, 26 * 60];
const AIMING_MS = 3 * SECOND;
/** Past the minute after which a cache that has heard nothing must not be acted on. */
const LONG_MUTE_MS = 80 * SECOND;

export interface Turn {
  arena: Arena;
  dice: Dice;
  /** Until the strikes end. */
  remainingMs: number;
  /** Says how the strike has landed, and on whom. */
  report: (details: string) => void;
}

export interface Strike {
  name: string;
  /** Whether the leader is likely to exit. */
  endsLeader?: boolean;
  /** Resolves when the strike is over, and undone. */
  play(turn: Turn): Promise<void>;
}

type Aim = (turn: Turn) => Promise<Replica>;
type Blow = (target: Replica, turn: Turn) => Promise<void>;

const leader: Aim = ({ arena }) => arena.until('a leader', () => arena.leader);
const anyAgent: Aim = ({ arena, dice }) => whenUp(arena, dice.pick(arena.agents));
/** The first agent is never killed, so that a leak in it would show. */
const mortalAgent: Aim = ({ arena, dice }) => whenUp(arena, dice.pick(arena.agents.slice(1)));

const on = (aim: Aim, blow: Blow) => async (turn: Turn) => blow(await aim(turn), turn);

export const STRIKES: Strike[] = [
  { name: 'SIGKILL of the leader', endsLeader: true, play: on(midWrite(leader), kill) },
  { name: 'SIGKILL of an agent', play: on(midWrite(mortalAgent), kill) },
  {
    name: 'SIGSTOP of the leader',
    endsLeader: true,
    play: on(midWrite(leader), freezePast(LEADER_LEASE_MS)),
  },
  { name: 'SIGSTOP of an agent', play: on(midWrite(anyAgent), freezePast(AGENT_LEASE_MS)) },
  { name: 'API server restart', endsLeader: true, play: restartApiServer },
  { name: 'mute watches of the leader', play: on(leader, mute(CONTROLLER_WATCHES)) },
  { name: 'mute watches of an agent', play: on(anyAgent, mute([''])) },
  { name: 'expired watches of the leader', play: on(leader, expire) },
  { name: 'expired watches of an agent', play: on(anyAgent, expire) },
  { name: '429s for the leader', endsLeader: true, play: on(leader, throttle) },
  { name: '429s for an agent', play: on(anyAgent, throttle) },
  { name: 'clock jumps of the leader', play: on(leader, jumpClock) },
  { name: 'clock jumps of an agent', play: on(anyAgent, jumpClock) },
  { name: 'slow fabric', play: slowFabric },
  { name: 'flapping fabric', play: flapFabric },
  { name: 'hung nvidia-smi', play: hangSmi },
];

const inSeconds = (ms: number) => `${Math.round(ms / SECOND)} s`;
const someSeconds = (dice: Dice, least: number, most: number) =>
  dice.between(least * SECOND, most * SECOND);

function whenUp(arena: Arena, replica: Replica): Promise<Replica> {
  return arena.until(`${replica.name} to be up`, () => replica.isUp && replica);
}

/** Holds the blow back a little, for a moment at which a write is on its way. */
function midWrite(aim: Aim): Aim {
  return async (turn) => {
    const target = await aim(turn);
    const writing = new AbortController();
    const listener = () => writing.abort();
    target.link.writeListeners.add(listener);
    await pause(AIMING_MS, writing.signal);
    target.link.writeListeners.delete(listener);
    return target.isUp ? target : aim(turn);
  };
}

async function kill(target: Replica, { report }: Turn): Promise<void> {
  report(target.name);
  await target.kill();
}

function freezePast(leaseMs: number): Blow {
  return async ({ name, program: { process } }, { arena, dice, report }) => {
    const ms = leaseMs + someSeconds(dice, 2, 5);
    process.signal('SIGSTOP');
    report(`${name}, for ${inSeconds(ms)}`);
    await pause(ms, arena.signal);
    process.signal('SIGCONT');
  };
}

function restartApiServer({ arena, dice, report }: Turn): Promise<void> {
  return arena.turns.add(async () => {
    const ms = someSeconds(dice, 0, 3);
    const { cluster } = arena.lab;
    const company = arena.apiServerAlone
      ? 'alone'
      : 'with the scheduler and the controller manager';
    report(`after ${inSeconds(ms)}, ${company}`);
    await cluster.stopApiServer();
    await pause(ms, arena.signal);
    await (arena.apiServerAlone ? cluster.startApiServer() : cluster.restart());
  });
}

function mute(paths: string[]): Blow {
  return async ({ name, link }, { arena, dice, remainingMs, report }) => {
    const path = dice.pick(paths);
    const hasTime = remainingMs > 2 * LONG_MUTE_MS;
    const ms = dice.oneIn(4) && hasTime ? LONG_MUTE_MS : someSeconds(dice, 6, 12);
    // Otherwise the process has to find out by itself, which takes most of a minute.
    const isCut = dice.oneIn(2) || !hasTime;
    const hits = link.hits.muted;
    link.muteWatches(path);
    await arena.until('a watch to mute', () => link.hits.muted > hits);
    report(`${name}, ${path || 'all'}, for ${inSeconds(ms)}, then ${isCut ? 'cut' : 'left mute'}`);
    await pause(ms, arena.signal);
    link.stopMuting();
    if (isCut) link.cutWatches(path);
  };
}

async function expire({ name, link }: Replica, { arena, dice, report }: Turn): Promise<void> {
  const ms = dice.between(200, 1500);
  const hits = link.hits.expired;
  link.expiresWatches = true;
  link.cutWatches();
  await arena.until('a watch to expire', () => link.hits.expired > hits);
  report(name);
  await pause(ms, arena.signal);
  link.expiresWatches = false;
}

async function throttle(target: Replica, { arena, dice, report }: Turn): Promise<void> {
  const { name, link } = target;
  const ms = someSeconds(dice, 5, 10);
  const hits = link.hits.throttled;
  link.throttles = () => target.isUp && dice.oneIn(2);
  await arena.until('a call to throttle', () => link.hits.throttled > hits);
  report(`${name}, every other call for ${inSeconds(ms)}`);
  await pause(ms, arena.signal);
  link.throttles = undefined;
}

async function jumpClock({ name, clock }: Replica, { arena, dice, report }: Turn): Promise<void> {
  const shifts = dice.shuffle([dice.pick(JUMP_MINUTES), -dice.pick(JUMP_MINUTES)]);
  const ms = someSeconds(dice, 6, 12);
  report(`${name}, ${shifts.join(' and then ')} minutes off, for ${inSeconds(ms)} each`);
  for (const minutes of shifts) {
    clock.shift(minutes * MINUTE);
    await pause(ms, arena.signal);
  }
  clock.shift(0);
}

async function slowFabric({ arena, dice, report }: Turn): Promise<void> {
  const { fabricTap, lab } = arena;
  const usualMs = lab.fabric.changeTimeMs;
  const ms = someSeconds(dice, 12, 20);
  // Well within the time for which gpuwarden expects that an unclear call may still take effect.
  fabricTap.transitMs = dice.between(SECOND, FABRIC_CALL_TIMEOUT_MS / 2);
  lab.fabric.changeTimeMs = someSeconds(dice, 1, 6);
  const changeMs = fabricTap.transitMs + lab.fabric.changeTimeMs;
  report(`a change takes ${inSeconds(changeMs)}, for ${inSeconds(ms)}`);
  await pause(ms, arena.signal);
  fabricTap.transitMs = 0;
  lab.fabric.changeTimeMs = usualMs;
}

async function flapFabric({ arena, dice, report }: Turn): Promise<void> {
  const { fabricTap, lab } = arena;
  const mishaps = [dice.pick(MISHAPS), dice.pick(MISHAPS)];
  const flaps = dice.between(3, 5);
  report(`down ${flaps} times, its tokens void, then ${mishaps.join(' and ')}`);
  lab.fabric.mishaps.splice(0, Infinity, ...mishaps);
  lab.fabric.tokens.clear();
  for (let turn = 0; turn < 2 * flaps; turn++) {
    fabricTap.isDown = !fabricTap.isDown;
    await pause(dice.between(500, 2500), arena.signal);
  }
}

async function hangSmi({ arena, dice, report }: Turn): Promise<void> {
  const { name, host } = dice.pick(arena.nodes);
  const hang = dice.pick(['killable', 'unkillable'] as const);
  const ms = 2 * PROBE_TIMEOUT_MS + someSeconds(dice, 1, 6);
  report(`${name}, ${hang}, for ${inSeconds(ms)}`);
  host.tree.behaviour = { hang };
  await pause(ms, arena.signal);
  host.tree.behaviour = {};
}

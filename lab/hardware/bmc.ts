// A made-up BMC, and the ipmitool that asks it. The layout is that of ipmitool's own source.
import { appendFileSync } from 'node:fs';
import { spawn } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import type { HostTree } from './host-tree.ts';

const STUCK_IN_KERNEL = '--stuck-in-kernel';

type Row = [name: string, entity: string, status?: string, reading?: string];

export interface BmcState {
  /** In RPM. An empty bay is null. */
  fans: (number | null)[];
  supplies: ('working' | 'unplugged' | 'empty')[];
  otherSensors?: Row[];
  answersAfterMs?: number;
  hang?: 'killable' | 'unkillable';
  /** It then lists its sensors without readings. */
  isRestarting?: boolean;
  /** As for a user other than root. */
  isDenied?: boolean;
}

const HEALTHY: BmcState = { fans: [8400, 8520, null], supplies: ['working', 'working', 'empty'] };

/** Gives the host an IPMI device and ipmitool. */
export function setBmc(tree: HostTree, state: Partial<BmcState> = {}): void {
  tree.write('bmc/state.json', JSON.stringify({ ...HEALTHY, ...state }));
  tree.write('usr/bin/ipmitool', '');
  tree.write('dev/ipmi0', '');
}

/** The id of each process that has been started. */
export function ipmitoolRuns(tree: HostTree): number[] {
  return (tree.read('bmc/runs') ?? '').split('\n').filter(Boolean).map(Number);
}

export async function ipmitool(tree: HostTree, args: string[]): Promise<void> {
  // The file goes with the host, and that ends a hang.
  const state = () =>
    JSON.parse(tree.read('bmc/state.json') ?? JSON.stringify(HEALTHY)) as BmcState;
  const isStuckTwin = args.includes(STUCK_IN_KERNEL);
  if (state().hang === 'unkillable' && !isStuckTwin) {
    // A twin in a group of its own, which keeps the pipes open, looks like a process in state D.
    const twin = [...process.argv.slice(1), STUCK_IN_KERNEL];
    spawn(process.execPath, twin, { stdio: 'inherit', detached: true }).unref();
  }
  if (!isStuckTwin) appendFileSync(tree.path('bmc/runs'), `${process.pid}\n`);
  while (state().hang) await delay(100);
  if (isStuckTwin) return;
  await delay(state().answersAfterMs ?? 0);

  if (state().isDenied) {
    process.stderr.write(
      'Could not open device at /dev/ipmi0 or /dev/ipmi/0 or /dev/ipmidev/0: No such file or directory\n',
    );
    process.exitCode = 1;
  } else if (args.join(' ') === 'sdr elist') {
    process.stdout.write(sdrElist(state()));
  } else {
    process.stderr.write(`Invalid command: ${args[0]}\n`);
    process.exitCode = 1;
  }
}

export function sdrElist({ fans, supplies, otherSensors = [], isRestarting }: BmcState): string {
  const supplyStates = {
    working: 'Presence detected',
    unplugged: 'Presence detected, Failure detected, Power Supply AC lost',
    empty: '',
  };
  const isRedundant = supplies.filter((supply) => supply === 'working').length > 1;
  const rows: Row[] = [
    ['Inlet Temp', '7.1', 'ok', '24 degrees C'],
    ...fans.map((rpm, bay): Row => {
      const [name, entity] = [`FAN${bay + 1}`, `29.${bay + 1}`];
      return rpm === null ? [name, entity] : [name, entity, rpm > 500 ? 'ok' : 'lcr', `${rpm} RPM`];
    }),
    // A discrete sensor is `ok` whenever it can be read.
    ...supplies.map((supply, bay): Row => [
      `PS${bay + 1} Status`,
      `10.${bay + 1}`,
      'ok',
      supplyStates[supply],
    ]),
    ['PS Redundancy', '7.1', 'ok', isRedundant ? 'Fully Redundant' : 'Redundancy Lost'],
    ...otherSensors,
  ];
  return rows
    .map(([name, entity, ...said], place) => {
      const [status = 'ns', reading = 'No Reading'] = isRestarting ? [] : said;
      const id = (0x30 + place).toString(16).toUpperCase();
      return `${name.padEnd(16)} | ${id}h | ${status.padEnd(3)} | ${entity.padStart(4)} | ${reading}\n`;
    })
    .join('');
}

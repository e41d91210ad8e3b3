// Readings of the lab's processes and of its API server.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { parseExposition, type GpuwardenProcess } from '../lab/gpuwarden-process.ts';
import type { Lab } from '../lab/lab.ts';
import { waitFor } from '../lab/wait-for.ts';
import { MINUTE, SECOND } from '../model/time.ts';
import { BareApi } from './bare-api.ts';
import { sum } from './figures.ts';

const TICKS_PER_SECOND = 100;
const WRITES = ['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE'];

export function bareApiOf({ cluster }: Lab): BareApi {
  const { server, certificate, adminToken } = cluster;
  return new BareApi({ server, ca: certificate.cert, token: adminToken });
}

export function residentMiB(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(status)?.[1]) / 1024;
}

/** Of all its threads, and none of its children. */
export function cpuSeconds(pid: number): number {
  return userAndSystemSeconds(pid, 11);
}

/** Of the children that have ended. */
export function childrenCpuSeconds(pid: number): number {
  return userAndSystemSeconds(pid, 13);
}

function userAndSystemSeconds(pid: number, field: number): number {
  const afterName = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1) ?? '';
  const [user, system] = afterName.split(' ').slice(field).map(Number);
  return ((user ?? NaN) + (system ?? NaN)) / TICKS_PER_SECOND;
}

/** Returns a gauge of the percentage from now on. */
export function shareOfCore(usedSeconds: () => number): () => number {
  const [before, startedAt] = [usedSeconds(), performance.now()];
  return () => (100 * (usedSeconds() - before)) / ((performance.now() - startedAt) / SECOND);
}

/** By the API server's own count, so that it includes writes that failed or changed nothing. */
export async function writesOtherThanLeases(api: BareApi): Promise<number> {
  const series = parseExposition(await text(await api.open('GET', '/metrics')));
  const writes = series.filter(
    ({ name, labels: { verb = '', resource } }) =>
      name === 'apiserver_request_total' && WRITES.includes(verb) && resource !== 'leases',
  );
  return sum(writes.map(({ value }) => value));
}

export async function untilIdle({ probeAddress }: GpuwardenProcess): Promise<void> {
  const isIdle = async () => {
    const page = await (await fetch(`http://${probeAddress}/metrics`)).text();
    const depths = parseExposition(page).filter(({ name }) => name === 'gpuwarden_queue_depth');
    return sum(depths.map(({ value }) => value)) === 0;
  };
  await waitFor('the controller to be idle', isIdle, { timeoutMs: 10 * MINUTE });
}

/** Returns once a whole second has passed without a write, Events included. */
export async function untilQuiet(api: BareApi): Promise<void> {
  let last = { writes: NaN, at: 0 };
  const isQuiet = async () => {
    if (performance.now() - last.at < 1000) return false;
    const before = last.writes;
    last = { writes: await writesOtherThanLeases(api), at: performance.now() };
    return last.writes === before;
  };
  await waitFor('the writes to end', isQuiet, { timeoutMs: 10 * MINUTE });
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

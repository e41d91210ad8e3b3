import { readdirSync, readFileSync } from 'node:fs';
import { MINUTE, SECOND } from '../../model/time.ts';
import type { Testbed } from './testbed.ts';

const SAMPLE_INTERVAL_MS = SECOND;
/** A shorter life is all warm-up. */
const LEAST_LIFE_MS = { agent: 30 * SECOND, leader: 3 * MINUTE };
const ALLOWED_GROWTH = { rssShare: 0.1, rssMiB: 12, descriptors: 8 };

export interface Sample {
  rssMiB: number;
  descriptors: number;
}

/** One process. A standby does too little to leak, so a controller counts only while it leads. */
export interface ProcessSamples {
  name: string;
  role: keyof typeof LEAST_LIFE_MS;
  samples: Sample[];
}

export interface Trend extends Omit<ProcessSamples, 'samples'> {
  livedMs: number;
  warm: Sample;
  end: Sample;
}

/** Samples each process until the lab stops. The map, by process id, fills as it goes. */
export function watchResourceUsage(testbed: Testbed): Map<number, ProcessSamples> {
  const processes = new Map<number, ProcessSamples>();
  const sampling = setInterval(() => {
    for (const replica of testbed.replicas) {
      const role = testbed.agents.includes(replica) ? 'agent' : 'leader';
      if (!(role === 'agent' ? replica.isUp : replica.isLeader)) continue;
      const { pid } = replica.program.process;
      const life = processes.get(pid) ?? { name: replica.name, role, samples: [] };
      processes.set(pid, life);
      life.samples.push(...sampleOf(pid));
    }
  }, SAMPLE_INTERVAL_MS);
  testbed.signal.addEventListener('abort', () => clearInterval(sampling));
  return processes;
}

/** Nothing of a process that has just ended. */
function sampleOf(pid: number): Sample[] {
  try {
    const kiB = /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
    const descriptors = readdirSync(`/proc/${pid}/fd`).length;
    return kiB ? [{ rssMiB: Number(kiB) / 1024, descriptors }] : [];
  } catch {
    return [];
  }
}

/** The first third of a life is its warm-up. The sixth after that is compared with the last. */
export function trendsOf(processes: Iterable<ProcessSamples>): Trend[] {
  return [...processes].flatMap(({ name, role, samples }) => {
    const livedMs = samples.length * SAMPLE_INTERVAL_MS;
    if (livedMs < LEAST_LIFE_MS[role]) return [];
    const sixth = Math.floor(samples.length / 6);
    const warm = typical(samples.slice(2 * sixth, 3 * sixth));
    return { name, role, livedMs, warm, end: typical(samples.slice(-sixth)) };
  });
}

function typical(samples: Sample[]): Sample {
  const median = (key: keyof Sample) =>
    samples.map((sample) => sample[key]).sort((a, b) => a - b)[Math.floor(samples.length / 2)] ?? 0;
  return { rssMiB: median('rssMiB'), descriptors: median('descriptors') };
}

export function hasGrown({ warm, end }: Trend): boolean {
  const { rssShare, rssMiB, descriptors } = ALLOWED_GROWTH;
  return (
    end.rssMiB > warm.rssMiB * (1 + rssShare) + rssMiB ||
    end.descriptors > warm.descriptors + descriptors
  );
}

export function describeTrend({ name, livedMs, warm, end }: Trend): string {
  const memory = `${warm.rssMiB.toFixed(1)} to ${end.rssMiB.toFixed(1)} MiB`;
  return `${name} over ${livedMs / SECOND} s: ${memory}, ${warm.descriptors} to ${end.descriptors} descriptors`;
}

import type { BmcEvent, PartSensor } from '../model/fans-and-power.ts';
import { healthOf, remedyOf, type Finding } from '../model/finding.ts';
import { isBroken, type Health, type Remedy } from '../model/health.ts';
import type { RdmaReading } from '../model/rdma.ts';
import type { Holder } from '../model/resources/gpu-node.ts';

/** What is known of one GPU, from a host or from files. */
export interface Evidence {
  uuid?: string;
  pciAddress?: string;
  model?: string;
  /** As a report names it. */
  vendor?: string;
  findings: Finding[];
  holders?: Omit<Holder, 'since'>[];
  nvlinks?: { active: number; inactive: number };
  xidCounts: ReadonlyMap<number, number>;
}

export interface Verdict {
  gpus: (Evidence & { health: Health; remedy: Remedy })[];
  findings: Finding[];
  /** Set if all is about the GPUs of one vendor, and a report would name it. */
  vendor?: string;
  rdma?: RdmaReading;
  /** For a live host: what it has no source for, or could not read. That is no fault. */
  notObserved?: string[];
  /** Of fans and power supplies. Absent if no source of them was read. */
  sensors?: PartSensor[];
  bmcEvents?: BmcEvent[];
  /** For saved files: what each was found to hold. */
  inputs?: { name: string; formats: string[] }[];
}

export function verdictOn(gpus: Evidence[], findings: Finding[]): Verdict {
  return {
    gpus: gpus.map((gpu) => ({
      ...gpu,
      health: healthOf(gpu.findings),
      remedy: remedyOf(gpu.findings),
    })),
    findings,
  };
}

/** 1 for a fault, 3 if it could not tell, else 0. */
export function exitCodeFor({ gpus, findings }: Verdict): 0 | 1 | 3 {
  const worst = healthOf([...findings, ...gpus.flatMap((gpu) => gpu.findings)]);
  if (isBroken(worst)) return 1;
  return worst === 'Unknown' ? 3 : 0;
}

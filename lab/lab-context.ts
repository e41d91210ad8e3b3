import type { Logger } from 'pino';
import type { Ports } from './processes/ports.ts';
import type { Supervisor } from './processes/supervisor.ts';
import type { Programs } from './programs.ts';

/** What every part of a lab shares. */
export interface LabContext {
  folder: string;
  programs: Programs;
  supervisor: Supervisor;
  ports: Ports;
  log: Logger;
  /** Aborts when the lab stops. */
  signal: AbortSignal;
}

import type { Logger } from 'pino';
import type { KubeClient } from '../../adapters/kube/client.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';

export interface Diagnosis {
  /** `warn`: it works, with a loss that the message names. */
  result: 'ok' | 'warn' | 'fail';
  message: string;
  fix?: string;
}

export interface DoctorContext {
  client: KubeClient;
  settings: ControllerSettings;
  namespace: string;
  log: Logger;
}

export type Check = (context: DoctorContext) => Promise<Diagnosis>;

export const ok = (message: string): Diagnosis => ({ result: 'ok', message });
export const warn = (message: string, fix: string): Diagnosis => ({ result: 'warn', message, fix });
export const fail = (message: string, fix: string): Diagnosis => ({ result: 'fail', message, fix });

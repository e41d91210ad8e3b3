// For histories that are written out: a setup in which nothing goes wrong by itself.
import { CACHES } from './world/link.ts';

export const PLAIN = {
  mode: 'enforce',
  cordoning: 'none',
  devicePlugin: 'none',
  mig: false,
  replicas: 1,
  budgetGpus: 8,
  evictionNodes: 5,
  schedulerLagMs: 0,
  kubernetesEvicts: true,
  fabricPicks: false,
  fabricMishaps: [],
  repeatFaults: 3,
  fabricGpus: 0,
  pods: 0,
  deployment: false,
  lagging: [],
  repliesLostPercent: 0,
};

export const history = (setup, ...steps) => ({ setup: { ...PLAIN, ...setup }, steps });
export const fault = (gpu, fault, wait) => ({ step: 'fault', gpu, fault, wait });
export const cachesExcept = (...others) => CACHES.filter((cache) => !others.includes(cache));

// What a network adapter's driver says of its health.
import { DEGRADED, type ReasonRows } from './row.ts';

export const ADAPTER_HEALTH_REASONS = {
  NetworkAdapterFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    holdsInTraining: true,
    meaning: 'A network adapter had a fatal error, and its driver has not recovered it.',
    nextStep:
      'If it lasts more than a few minutes, drain the node and cycle its power. If it happens again, replace the adapter.',
  },
  NetworkAdapterUnhealthy: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "A network adapter's firmware has stopped showing that it is alive.",
    nextStep:
      'Run `devlink health show`. Check the cooling and the firmware version of the adapter.',
  },
  TransceiverHot: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A network adapter reports that its transceiver is too hot.',
    nextStep: 'Check the airflow at the port, and then replace the transceiver.',
  },
} satisfies ReasonRows;

// The error counts, bad pages and hives that AMD's driver shows in sysfs.
import { NOTHING, REBOOT } from './common-steps.ts';
import { DEGRADED, NOTICE, type ReasonRows } from './row.ts';

const REPLACE =
  'Take the GPU out of service, and send its serial number and the kernel log to the vendor. No reset or reboot will help.';

export const ERROR_COUNT_REASONS = {
  CorrectedError: {
    ...NOTICE,
    meaning: 'The GPU has corrected an error, or has marked bad data before any job read it.',
    nextStep: NOTHING,
  },
  CorrectedErrorsGrowing: {
    ...DEGRADED,
    meaning: 'The GPU keeps having errors that it corrects or defers.',
    nextStep: 'If it goes on for days, plan a replacement. The GPU still computes correctly.',
  },
  BadPagePending: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'A memory page is bad, and the driver cannot retire it while it is in use.',
    nextStep: 'Let running work finish. If the page stays pending after that, reboot the node.',
  },
  BadPageNotRetired: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Taint',
    meaning: 'A bad memory page could not be taken out of use.',
    nextStep: REPLACE,
  },
  BadPageLimit: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Taint',
    meaning: "The GPU has more bad memory pages than the driver's threshold allows.",
    nextStep: REPLACE,
  },
  XgmiErrors: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "The count of corrected errors on the GPU's xGMI links is growing.",
    nextStep: 'If it goes on, or jobs across GPUs are slow, have the baseboard inspected.',
  },
  XgmiHiveLeft: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The GPU was joined to others by xGMI, and is not any more.',
    nextStep: `${REBOOT} If the GPU stays alone, have the baseboard or bridge inspected.`,
  },
} satisfies ReasonRows;

// The server's fans and power supplies, and what else its BMC watches.
import { DEGRADED, type ReasonRows } from './row.ts';

export const FAN_AND_POWER_REASONS = {
  FanFailed: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A fan of the server has stopped, is too slow, or reports a fault.',
    nextStep:
      "Reseat or replace the fan, and watch the GPUs' temperatures until then. If many servers have this at once, check their rack and their BMCs' firmware first.",
  },
  FanRedundancyLost: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The server has no spare fan left, and no sensor names a failed one.',
    nextStep: 'Look for a missing fan. `ipmitool sel elist` shows when it went.',
  },
  PowerSupplyFailed: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'A power supply has failed, expects to fail, or gets no power.',
    nextStep:
      "Check the supply's cable and its outlet. If it has power, replace it. If many servers have this at once, check their rack's feed first.",
  },
  PowerRedundancyLost: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: 'The server has no spare power supply left, and no sensor names a failed one.',
    nextStep:
      "Look for a missing or unplugged supply. If the server has fewer on purpose, change the BMC's redundancy policy.",
  },
  BoardFault: {
    ...DEGRADED,
    holdsInTraining: true,
    meaning: "The BMC reports a fault of one of the server's processors, or of a slot or riser.",
    nextStep:
      '`ipmitool sel elist` shows when it began. Reseat or replace the part. If the sensor still shows the fault after that, restart the BMC with `ipmitool mc reset cold`.',
  },
  BatteryLow: {
    ...DEGRADED,
    meaning: "A battery of the server's board or RAID controller is low, or has failed.",
    nextStep:
      "Replace it at the next maintenance. Until then a power cut can lose the BIOS settings, or what is in the controller's cache.",
  },
} satisfies ReasonRows;

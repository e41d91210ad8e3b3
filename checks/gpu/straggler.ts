import type { GpuReadings, ToolReadings } from '../../model/readings.ts';
import { finding, gpuCheck } from '../check.ts';

const BUSY_RATIO = 0.8;
const STARTS_AT_SHARE = 0.9;
/** Higher, so that a GPU near the limit does not come and go. */
const ENDS_AT_SHARE = 0.92;
const HOTTER_CELSIUS = 10;
const MESSAGE = "Under load, its SM clock stays 10 % or more below that of its job's other GPUs";

const isBusy = ({ usage }: Partial<ToolReadings>) => (usage?.utilizationRatio ?? 0) >= BUSY_RATIO;

/** Of an even number the lower, so that one fast GPU makes no straggler of two that agree. */
function median(values: (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined).sort((a, b) => a - b);
  return known[Math.ceil(known.length / 2) - 1];
}

function causeOf(
  { clocks, slowdowns, temperature }: Pick<GpuReadings, 'clocks' | 'slowdowns' | 'temperature'>,
  peers: Partial<ToolReadings>[],
): string | undefined {
  if (slowdowns.hw_thermal_slowdown?.value || slowdowns.sw_thermal_slowdown?.value)
    return 'heat slows it down';
  if (slowdowns.hw_power_brake_slowdown?.value) return 'the power brake is on';
  if (slowdowns.hw_slowdown?.value) return 'a hardware slowdown is on';
  if (clocks.isLimitedBySetting) return 'a clock setting limits it';
  const usual = median(peers.map((peer) => peer.temperature?.coreCelsius)) ?? Infinity;
  if ((temperature.coreCelsius ?? 0) >= usual + HOTTER_CELSIUS)
    return `it is ${HOTTER_CELSIUS} °C or more hotter than they are`;
  return clocks.isPowerCapped ? 'it is at its power limit' : undefined;
}

export const straggler = gpuCheck({
  name: 'straggler',
  reads: "A busy GPU's SM clock, against those of its job's other GPUs on the node",
  needs: ['clocks', 'usage', 'slowdowns', 'temperature', 'jobPeers'],
  reasons: ['Straggler'],
  mustLast: 'state',
  evaluate(readings, { previous: [known] = [] }) {
    const { clocks, usage, jobPeers } = readings;
    const alike = jobPeers.filter((peer) => peer.usage?.powerLimitWatts === usage.powerLimitWatts);
    if (alike.length === 0) return [];
    const peers = alike.filter(isBusy);
    const usual = median(peers.map((peer) => peer.clocks?.smHertz));
    // A job rests between its steps, and an idle GPU's clock says nothing.
    if (!isBusy(readings) || !usual || !clocks.smHertz) return undefined;
    if (clocks.smHertz > usual * (known ? ENDS_AT_SHARE : STARTS_AT_SHARE)) return [];

    // Causes come and go, and each new message is a status write. So the first one stands.
    if (known && known.message !== MESSAGE) return [finding('Straggler', known.message)];
    const cause = causeOf(readings, peers);
    return [finding('Straggler', cause ? `${MESSAGE}: ${cause}` : MESSAGE)];
  },
});

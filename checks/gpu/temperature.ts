import { finding, gpuCheck } from '../check.ts';

export const temperature = gpuCheck({
  name: 'temperature',
  group: 'slowdown',
  reads: "The core's and the memory's temperature, against the GPU's own limits",
  needs: ['temperature'],
  reasons: ['HighTemperature'],
  mustLast: 'state',
  // The temperature itself is a metric. Here it would cause a status write for every degree.
  evaluate({ temperature }, { settings }) {
    const { coreCelsius = 0, memoryCelsius = 0, headroomCelsius = Infinity } = temperature;
    const tooHot = (message: string) => [finding('HighTemperature', message)];
    if (headroomCelsius <= 0)
      return tooHot('The GPU has no headroom left below its highest operating temperature');

    const limits = [
      ['core', coreCelsius, settings.maxTemperature],
      ['core', coreCelsius, temperature.coreLimitCelsius],
      ['memory', memoryCelsius, temperature.memoryLimitCelsius],
    ] as const;
    const [part, , limit] = limits.find(([, celsius, limit]) => limit && celsius >= limit) ?? [];
    return part ? tooHot(`The GPU's ${part} is at ${limit} °C or above`) : [];
  },
});

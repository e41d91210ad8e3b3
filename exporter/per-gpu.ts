// Metrics that have series for each GPU.
import type { GpuReadings } from '../model/readings.ts';
import type { GpuSnapshot, HostSnapshot } from '../model/snapshots.ts';
import type { Metric, Sample } from './metric.ts';

export const POD_LABELS = ['namespace', 'pod'];

export function perGpu(
  name: string,
  help: string,
  labels: string[],
  samplesOf: (gpu: GpuSnapshot) => Sample[],
): Metric<HostSnapshot> {
  return {
    name,
    help,
    labels: ['uuid', ...labels],
    samples({ gpus }) {
      const samples: Sample[] = [];
      for (const gpu of gpus) {
        for (const { labels, value } of samplesOf(gpu))
          if (value !== undefined) samples.push({ labels: { uuid: gpu.uuid, ...labels }, value });
      }
      return samples;
    },
  };
}

export function measured(
  name: string,
  help: string,
  valueOf: (readings: Partial<GpuReadings>) => number | undefined,
): Metric<HostSnapshot> {
  // A counter has to stay one series while pods come and go.
  const isCounter = name.endsWith('_total');
  return perGpu(name, `${help} Read in the background.`, isCounter ? [] : POD_LABELS, (gpu) => [
    { labels: isCounter ? {} : soleUser(gpu), value: valueOf(gpu.readings) },
  ]);
}

export function podLabels(key: string) {
  const [namespace = '', pod = ''] = key.split('/');
  return { namespace, pod };
}

/** A reading of a shared GPU is no one pod's, and a series for each would double sums. */
export function soleUser({ pods: [first, ...others] = [] }: GpuSnapshot) {
  return first && others.length === 0 ? podLabels(first) : undefined;
}

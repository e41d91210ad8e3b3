import type { UsageReading } from '../../../model/readings.ts';
import type { Topic } from './topic.ts';

const MEBIBYTE = 1024 * 1024;

export const usage: Topic<UsageReading> = {
  query: [
    'pstate',
    'power.draw',
    'enforced.power.limit',
    ...['gpu', 'memory', 'encoder', 'decoder'].map((part) => `utilization.${part}`),
    ...['used', 'free', 'reserved', 'total'].map((part) => `memory.${part}`),
  ],
  read(row) {
    const ratio = (field: string) => row.converted(field, (percent) => percent / 100);
    const bytes = (field: string) => row.converted(field, (size) => size * MEBIBYTE);
    return {
      isAwake: /^P[0-2]$/.test(row.text('pstate') ?? ''),
      powerWatts: row.number('power.draw'),
      powerLimitWatts: row.number('enforced.power.limit'),
      utilizationRatio: ratio('utilization.gpu'),
      memoryUtilizationRatio: ratio('utilization.memory'),
      encoderUtilizationRatio: ratio('utilization.encoder'),
      decoderUtilizationRatio: ratio('utilization.decoder'),
      memoryUsedBytes: bytes('memory.used'),
      memoryFreeBytes: bytes('memory.free'),
      memoryReservedBytes: bytes('memory.reserved'),
      memoryTotalBytes: bytes('memory.total'),
    };
  },
};

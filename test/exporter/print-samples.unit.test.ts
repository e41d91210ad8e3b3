import { Counter, Gauge, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { printSamples } from '../../exporter/print-samples.ts';
import { optionsFor } from '../../model/metric-description.ts';

const about = (name: string) => ({ name, help: 'A "\\" and a\nbreak.', labels: ['a', 'b'] });
const SAMPLES = [
  { labels: { a: 'plain', b: 3 }, value: 0.25 },
  { labels: { a: 'a "\\n" and a\nbreak', b: '' }, value: 1e21 },
  { labels: { a: 'plain', b: 3 }, value: 2 },
  { labels: {}, value: 0 },
];

test('samples print as prom-client prints them, repeats and odd texts included', async () => {
  const registry = new Registry();
  const gauge = new Gauge({ ...optionsFor(about('level')), registers: [registry] });
  const counter = new Counter({ ...optionsFor(about('events_total')), registers: [registry] });
  const levels = [...SAMPLES, { labels: { b: 'limit' }, value: -Infinity }];
  for (const { labels, value } of levels) gauge.set(labels, value);
  for (const { labels, value } of SAMPLES) counter.inc(labels, value);
  expect(printSamples(about('level'), levels)).toBe(
    await registry.getSingleMetricAsString('gpuwarden_level'),
  );
  expect(printSamples(about('events_total'), SAMPLES)).toBe(
    await registry.getSingleMetricAsString('gpuwarden_events_total'),
  );
});

test('a value that was not read has no series, and a label that is not documented is an error', () => {
  expect(printSamples(about('level'), [{ value: undefined }])).toBeUndefined();
  expect(() => printSamples(about('level'), [{ labels: { c: 1 }, value: 1 }])).toThrow(
    'no label c',
  );
});

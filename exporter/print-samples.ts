// A snapshot's samples are printed once and dropped. Putting them into prom-client's gauges first
// would take several times the CPU.
import { fullName, typeOf, type Description, type Sample } from './metric.ts';

const ESCAPED = /[\\\n"]/;

/** In Prometheus's text format. Nothing for a metric that has no series. */
export function printSamples(description: Description, samples: Sample[]): string | undefined {
  const type = typeOf(description);
  // Prometheus rejects a series that is there twice.
  const series = new Map<string, number>();
  for (const { labels, value } of samples) {
    if (value === undefined) continue;
    const key = printLabels(description, labels);
    series.set(key, type === 'counter' ? (series.get(key) ?? 0) + Math.max(value, 0) : value);
  }
  if (series.size === 0) return undefined;

  const name = fullName(description);
  let text = `# HELP ${name} ${escapeText(description.help)}\n# TYPE ${name} ${type}`;
  series.forEach((value, labels) => (text += `\n${name}${labels} ${printValue(value)}`));
  return text;
}

function printLabels({ name, labels: known }: Description, labels: Sample['labels']): string {
  let text = '';
  for (const label in labels) {
    if (!known?.includes(label)) throw new Error(`the metric ${name} has no label ${label}`);
    const value = String(labels[label]);
    const escaped = ESCAPED.test(value) ? escapeText(value).replaceAll('"', '\\"') : value;
    text += `${text && ','}${label}="${escaped}"`;
  }
  return text && `{${text}}`;
}

function escapeText(text: string): string {
  return text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
}

function printValue(value: number): string {
  if (value === Infinity) return '+Inf';
  return value === -Infinity ? '-Inf' : String(value);
}

export type Unit = 'ms' | 's' | 'MiB' | '%' | '';

/** One measurement, beside its baseline from the same run. */
export interface Figure {
  what: string;
  value: number;
  unit: Unit;
  baseline?: number;
  /** The most that it may be, as a multiple of the baseline or in its own unit. Or the least. */
  target?: { times: number } | { amount: number } | { least: number };
}

export function isMissed({ value, baseline = NaN, target }: Figure): boolean {
  if (!target) return false;
  if ('least' in target) return !(value >= target.least);
  const most = 'times' in target ? target.times * baseline : target.amount;
  return !(value <= most);
}

export function percentile(values: number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? NaN;
}

export function median(values: number[]): number {
  return percentile(values, 50);
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function tabulate(figures: Figure[]): string {
  return markdownTable(['What', 'Measured', 'Baseline', 'Ratio', 'Target'], figures.map(cellsOf));
}

export function markdownTable(head: string[], body: string[][]): string {
  const rows = [head, head.map(() => '---'), ...body];
  const widths = head.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
  return rows.map((row) => `| ${line(row).join(' | ')} |`).join('\n');
}

function cellsOf(figure: Figure): string[] {
  const { what, value, unit, baseline } = figure;
  if (baseline === undefined) return [what, amount(value, unit), '', '', verdict(figure)];
  const ratio = `${(value / baseline).toFixed(2)}×`;
  return [what, amount(value, unit), amount(baseline, unit), ratio, verdict(figure)];
}

function verdict(figure: Figure): string {
  const { target, unit } = figure;
  if (!target) return '';
  const result = isMissed(figure) ? '**missed**' : 'met';
  if ('least' in target) return `at least ${amount(target.least, unit)}: ${result}`;
  const most = 'times' in target ? `${target.times}×` : amount(target.amount, unit);
  return `${most}: ${result}`;
}

function amount(value: number, unit: Unit): string {
  const digits = Number.isInteger(value) ? value : Number(value.toPrecision(3));
  return `${digits.toLocaleString('en')} ${unit}`.trim();
}

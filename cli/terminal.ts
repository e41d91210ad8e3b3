// Hosts, pods and fabrics write much of this text, so none of it may reach a terminal as control codes.
import { textOf, type Section } from '../exporter/status/layout.ts';
import { plainLine } from '../model/text.ts';

const LONGEST_CELL = 1000;

export const safe = (text: string) => plainLine(text, LONGEST_CELL);

export function sectionLines({ title, header, rows, note }: Section): string[] {
  const table = [
    ...(header ? [header.map((name) => name.toUpperCase())] : []),
    ...rows.map((cells) => cells.map((cell) => safe(textOf(cell)))),
  ];
  const widthOf = (column: number) => Math.max(...table.map((cells) => cells[column]?.length ?? 0));
  const lines = table.map((cells) =>
    `  ${cells.map((cell, column) => cell.padEnd(widthOf(column))).join('  ')}`.trimEnd(),
  );
  return ['', safe(title), ...lines, ...(note ? [`  ${note}`] : [])];
}

export function say(line: string): void {
  process.stdout.write(`${safe(line)}\n`);
}

export const GENERATED = '<!-- Generated from the code by `npm run docs`. -->';

export const code = (text: string | undefined) => (text ? `\`${text}\`` : '');

export function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]) =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(line).join('\n');
}

import { execa } from 'execa';
import { expect, test } from 'vitest';

// Times are not judged here, since other tests share the machine. Counts are.
test(
  'every benchmark runs, and a quiet fleet gets no writes and bounded polling',
  { timeout: 900_000 },
  async () => {
    const { stdout } = await execa('tsx', ['bench/main.ts', '--small'], { preferLocal: true });
    const rows = stdout
      .split('\n')
      .filter((line) => line.startsWith('|'))
      .slice(2)
      .map((line) => line.split('|').map((cell) => cell.trim()))
      .map(([, what, measured, , , target]) => ({ what, measured, target }));

    expect(rows.filter(({ target }) => target)).toHaveLength(21);
    for (const { measured } of rows) expect(measured).toMatch(/^-?\d/);
    const counts = rows.filter(({ what }) => /writes other than|requests to the fabric/.test(what));
    expect(counts.map(({ target }) => target.split(': ')[1])).toEqual(['met', 'met', 'met', 'met']);
  },
);

import { execa } from 'execa';
import { expect, test } from 'vitest';

// Times are not judged here, since other tests share the machine. Counts are.
test(
  'every benchmark runs, a quiet fleet gets no writes and bounded polling, and each pending pod one attach',
  { timeout: 900_000 },
  async () => {
    const { stdout } = await execa('tsx', ['bench/main.ts', '--small'], { preferLocal: true });
    const rows = stdout
      .split('\n')
      .filter((line) => line.startsWith('|'))
      .slice(2)
      .map((line) => line.split('|').map((cell) => cell.trim()))
      .map(([, what, measured, , , target]) => ({ what, measured, target }));

    expect(rows.filter(({ target }) => target)).toHaveLength(29);
    for (const { measured } of rows) expect(measured).toMatch(/^-?\d/);
    const isCount = /writes other than|requests to the fabric|bound to real GPUs|: attaches/;
    const counts = rows.filter(({ what }) => isCount.test(what));
    expect(counts.map(({ target }) => target.split(': ')[1])).toEqual(Array(8).fill('met'));
  },
);

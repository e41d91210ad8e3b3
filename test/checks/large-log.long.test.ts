import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { check, scratchFile } from '../support/cli.ts';
import { xidOn } from '../support/made-up-reports.ts';

const MEGABYTE = 1_000_000;
const REPORT_PEAK =
  "process.on('exit', () => process.stderr.write(String(process.resourceUsage().maxRSS)));";

/** A made-up log in which no two Xid lines are the same, with the fault at its very end. */
function* logOf(megabytes) {
  const noise = `[  812.100000] audit: type=1400 ${'a'.repeat(167)}\n`.repeat(4995);
  for (let block = 0; block < megabytes; block++) {
    const xids = Array.from(
      { length: 12 },
      (_, line) => `[  812.100000] ${xidOn(0, 13, `pid=${block}${line}, name=a, Ch 00000008`)}\n`,
    );
    yield Buffer.from((noise + xids.join('')).padEnd(MEGABYTE, '\n'));
  }
  yield Buffer.from(`[  813.100000] ${xidOn(0, 48)}\n`);
}

async function peakKilobytes(megabytes) {
  const env = { NODE_OPTIONS: `--require="${scratchFile(REPORT_PEAK, 'peak.cjs')}"` };
  const verdict = await check(['-'], { input: Readable.from(logOf(megabytes)), env });
  expect(verdict).toMatchObject({
    exitCode: 1,
    gpus: [{ xidCounts: { 13: 12 * megabytes, 48: 1 } }],
  });
  return Number(verdict.stderr);
}

test('a 1 GB log needs no more memory than a 100 MB one', async () => {
  const [small, large] = [await peakKilobytes(100), await peakKilobytes(1000)];
  // The garbage collector's timing moves the peak a little from run to run.
  expect(large).toBeLessThan(small * 1.1);
});

import { readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SMALL_BUT_SLOW = /model-based\/|(bench|chaos|package|live-and-saved)\.long/;

/** Vitest goes by a file's size. A slow test that started last would leave a core idle. */
class SlowTestsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification) =>
      Number(
        SMALL_BUT_SLOW.test(moduleId) ||
          readFileSync(moduleId, 'utf8').includes('support/fabric.ts'),
      );
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

/** Fetches the lab's programs, and runs only if a test of its tier does. */
const globalSetup = 'test/support/global-setup.ts';

/** For Go's programs. The cores are all busy, so further threads would only spin, and memory is ample. */
const env = { GOMAXPROCS: '1', GOGC: '300' };

const TIERS = [
  { name: 'unit', include: ['test/**/*.unit.test.ts'] },
  {
    name: 'main',
    include: ['test/**/*.test.ts'],
    exclude: ['test/**/*.{unit,long,kubelet}.test.ts'],
    globalSetup,
    env,
  },
  {
    name: 'long',
    include: ['test/**/*.long.test.ts'],
    globalSetup,
    env,
    // These wait the most. A tier with its own number of workers has to run by itself.
    maxWorkers: 4,
    sequence: { groupOrder: 1 },
  },
  { name: 'kubelet', include: ['test/**/*.kubelet.test.ts'], globalSetup },
];

export default defineConfig({
  test: {
    projects: TIERS.map((test) => ({ extends: true, test })),
    // Most files start a control plane of their own, and then mostly wait.
    maxWorkers: 3,
    // To load the Kubernetes client takes seconds, so a worker keeps it from file to file.
    isolate: false,
    sequence: { sequencer: SlowTestsFirst },
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 45_000, interval: 200 } },
  },
});

import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // Most files start a control plane of their own, and then mostly wait.
    maxWorkers: 3,
    // To load the Kubernetes client takes seconds, so a worker keeps it from file to file.
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 45_000, interval: 100 } },
  },
});

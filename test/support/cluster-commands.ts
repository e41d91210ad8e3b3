import { expect } from 'vitest';
import { gpuwarden } from './cli.ts';

/** gpuwarden's commands against a test's cluster. `run` expects success, and gives the output. */
export function commandsFor(cluster) {
  const attempt = (...args) =>
    gpuwarden(args, { env: { KUBECONFIG: cluster.lab.cluster.kubeconfig } });
  async function run(...args) {
    const { exitCode, stdout, stderr } = await attempt(...args);
    expect([exitCode, stderr]).toEqual([0, '']);
    return stdout;
  }
  return { attempt, run };
}

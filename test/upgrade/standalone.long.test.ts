// A standalone agent's state file, through an upgrade and a rollback with the real earlier release.
import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { gpuwarden, scratchFile } from '../support/cli.ts';
import { standaloneHost } from '../support/standalone.ts';
import { buildEarlierRelease, EARLIER, lacksEarlierRelease } from './earlier-release.ts';

describe.skipIf(await lacksEarlierRelease())('with the earlier release', () => {
  beforeAll(buildEarlierRelease);

  test("a standalone agent's holds outlast an upgrade and a rollback", async () => {
    const flags = { slurm: true, scontrol: '/nonexistent/scontrol', checkInterval: '2s' };
    const { agent, host, uuids, stateFile, healthIs } = await standaloneHost(flags);
    const [first, second] = uuids;
    const holds = () => {
      const { gpus } = JSON.parse(readFileSync(stateFile, 'utf8'));
      return uuids.map((uuid) => gpus.find((gpu) => gpu.uuid === uuid).holds);
    };
    agent.program = EARLIER.program;
    await agent.start();
    host.logXid(first, 119);
    await expect.poll(holds).toMatchObject([[{ reason: 'FatalXid' }], []]);
    const [[{ reason, since }]] = holds();

    agent.program = undefined;
    await agent.start();
    host.setReading(second, 'gpu_recovery_action', 'Drain P2P');
    await expect.poll(holds).toMatchObject([[{ reason, since }], [{ reason: 'DrainP2P' }]]);

    agent.program = EARLIER.program;
    await expect(agent.start()).rejects.toThrow(/is no state file of this release/);
    const crds = scratchFile((await execa(process.execPath, [EARLIER.program, 'crds'])).stdout);
    const prepare = (...args) =>
      gpuwarden(['prepare-rollback', ...args, '--state-file', stateFile]);
    const before = holds();
    expect(await prepare(scratchFile('mode: observe'))).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("lacks gpuwarden's CRDs"),
    });
    expect((await prepare(crds, '--dry-run')).stdout).toContain('the hold for DrainP2P becomes');
    expect(holds()).toEqual(before);
    expect((await prepare(crds)).exitCode).toBe(0);

    host.setReading(second, 'gpu_recovery_action', 'None');
    await agent.start();
    await expect.poll(() => healthIs(second, 'Healthy')).toBe(1);
    await agent.stop();
    expect(holds()).toMatchObject([[{ reason, since }], [{ reason: 'HardwareCheckFailed' }]]);
  });
});

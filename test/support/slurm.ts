import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { waitFor } from '../../lab/wait-for.ts';
import { scratchFolder } from './cli.ts';
import { pathOf } from './system-programs.ts';

export const SLURM_NODE = 'GPU_1';

/** A real slurmctld without authentication, and so in a network namespace of its own. */
export async function startSlurm(supervisor) {
  const folder = scratchFolder();
  const configuration = join(folder, 'slurm.conf');
  mkdirSync(join(folder, 'state'));
  const lines = [
    'ClusterName=lab',
    'SlurmctldHost=localhost(127.0.0.1)',
    'SlurmUser=root',
    'AuthType=auth/none',
    'CredType=cred/none',
    'MessageTimeout=2',
    'SlurmdTimeout=0',
    'MailProg=/bin/true',
    'RebootProgram=/bin/true',
    `StateSaveLocation=${folder}/state`,
    `SlurmctldPidFile=${folder}/pid`,
    // No slurmd will ever register them.
    `NodeName=${SLURM_NODE},neighbour NodeAddr=127.0.0.1,127.0.0.3 State=IDLE`,
    'PartitionName=all Nodes=ALL Default=YES',
  ];
  writeFileSync(configuration, `${lines.join('\n')}\n`);

  const namespace = `gpuwarden-test-${process.pid}-${Date.now()}`;
  const ip = (...args) => execa(pathOf('ip'), args);
  await ip('netns', 'add', namespace);
  onTestFinished(() => ip('netns', 'delete', namespace).then(() => undefined));
  await ip('-n', namespace, 'link', 'set', 'lo', 'up');
  // Slurm resolves no address on a host that has only 127.0.0.1.
  await ip('-n', namespace, 'address', 'add', '127.0.0.2/8', 'dev', 'lo');

  const program = join(folder, 'scontrol');
  const launcher = `SLURM_CONF=${configuration} exec ${pathOf('ip')} netns exec ${namespace} scontrol "$@"`;
  writeFileSync(program, `#!/bin/sh\n${launcher}\n`, { mode: 0o755 });
  const scontrol = async (...args) => (await execa(program, args)).stdout;

  let daemon;
  const start = async () => {
    const args = ['netns', 'exec', namespace, pathOf('slurmctld'), '-D', '-f', configuration];
    daemon = supervisor.start('slurmctld', pathOf('ip'), args);
    await waitFor('slurmctld', () => scontrol('ping'));
  };
  const update = (...fields) => scontrol('update', `NodeName=${SLURM_NODE}`, ...fields);
  await start();

  return {
    program,
    scontrol,
    start,
    update,
    /** While it runs, a reboot has to wait. */
    startJob: () =>
      execa(pathOf('ip'), ['netns', 'exec', namespace, 'salloc', '--no-shell', '-w', SLURM_NODE], {
        env: { SLURM_CONF: configuration },
      }),
    stop: () => daemon.stop('SIGTERM'),
    async node(name = SLURM_NODE) {
      const shown = await scontrol('show', 'node', name);
      return {
        state: /State=(\S+)/.exec(shown)[1].replace('+NOT_RESPONDING', ''),
        reason: /^ +Reason=(.*) \[root@/m.exec(shown)?.[1],
      };
    },
  };
}

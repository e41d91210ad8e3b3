import { duration, hostLabel, onOff, text } from './value-types.ts';

export const STANDALONE_SETTINGS = {
  standalone: { type: onOff, fallback: 'false', help: 'Check and export without Kubernetes' },
  stateFile: {
    type: text('path'),
    fallback: '/var/lib/gpuwarden/state.json',
    help: 'Where on the host a standalone agent keeps what it has to know after a restart',
  },
  slurm: { type: onOff, fallback: 'false', help: 'Drain and undrain this node in Slurm' },
  slurmNode: { type: hostLabel, help: "Slurm's name for this node, if not the short host name" },
  scontrol: { type: text('path'), fallback: 'scontrol', help: 'The scontrol to run' },
  slurmInterval: {
    type: duration('50ms'),
    fallback: '1m',
    help: "Time between readings of the node's state in Slurm; a new hold does not wait for one",
  },
};

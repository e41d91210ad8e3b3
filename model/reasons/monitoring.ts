// What gpuwarden itself cannot read or do.
import { NOTICE, UNKNOWN, type ReasonRows } from './row.ts';

export const MONITORING_REASONS = {
  AgentSilent: {
    ...UNKNOWN,
    meaning: "The node's agent has no report, or has stopped renewing its Lease.",
    nextStep: "Check that the node is up, then read its agent's log.",
  },
  KubeletSilent: {
    ...UNKNOWN,
    meaning:
      "The node's agent reports, but its kubelet does not. No pod can start or be removed there.",
    nextStep: 'On the node, run `systemctl status kubelet` and `journalctl -u kubelet`.',
  },
  ReadingPending: {
    ...UNKNOWN,
    meaning: 'A reading has not been taken or confirmed yet.',
    nextStep: 'Wait for the next reading.',
  },
  RemovedForDetach: {
    ...UNKNOWN,
    meaning:
      'A bad GPU was taken off the bus for its detach, so it cannot be read. Its holds stay.',
    nextStep:
      'Wait for the detach to end. If it does not, `kubectl get composableresources -o wide` shows what it waits for.',
  },
  ReadingIncomplete: {
    ...UNKNOWN,
    meaning: 'The values that show health are missing or unreadable.',
    nextStep: 'Run `nvidia-smi -q` as root, and check its whole output.',
  },
  ProbeHung: {
    ...UNKNOWN,
    meaning: "nvidia-smi, or a read of the driver's files, has not returned.",
    nextStep:
      'Look for Xid 119 or 120 in the kernel log. A driver that stays stuck needs a reboot.',
  },
  ProbeFailed: {
    ...UNKNOWN,
    meaning: 'nvidia-smi is missing, or failed with an error that does not name this GPU.',
    nextStep:
      'Run nvidia-smi on the host. If it works there, restart the container in which it failed.',
  },
  SensorUnreadable: {
    ...NOTICE,
    meaning: 'nvidia-smi prints ERR! for one sensor. That alone is not a fault.',
    nextStep: 'Run `nvidia-smi -q`, which says why the sensor cannot be read.',
  },
  KernelLogUnreadable: {
    ...NOTICE,
    meaning: 'The kernel log cannot be read, so Xids are not detected.',
    nextStep: 'Run as root, with access to /dev/kmsg.',
  },
  ProcessesUnreadable: {
    ...NOTICE,
    meaning: 'Some processes could not be searched for open GPUs.',
    nextStep: "Run as root, with CAP_SYS_PTRACE, in the host's PID namespace.",
  },
  AllocationsUnreadable: {
    ...NOTICE,
    meaning: "The kubelet cannot be asked which pods use a device plugin's GPUs.",
    nextStep: "Check that the agent can open the kubelet's socket at --pod-resources-socket.",
  },
  SysfsUnreadable: {
    ...NOTICE,
    meaning: 'The PCI bus cannot be listed, so a missing GPU is not detected.',
    nextStep: "Mount the host's /sys below --host-root.",
  },
  GpusNotWatched: {
    ...NOTICE,
    meaning: "The host has GPUs of two vendors, and only one vendor's are watched.",
    nextStep: 'Watch the others with a custom check, or move them to a host of their own.',
  },
  NotRestored: {
    ...NOTICE,
    meaning: 'A daemon or setting that was paused for a reset or removal could not be restored.',
    nextStep: 'Fix the problem that the message describes. The agent keeps trying.',
  },
  PartialInput: {
    ...NOTICE,
    meaning: "A saved report covers only one of the node's GPUs.",
    nextStep: 'To judge the other GPUs, run `nvidia-smi -q` without -i.',
  },
  UnrecognisedInput: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` could not understand a file, or a part of it.',
    nextStep: 'Save the whole output of `nvidia-smi -q` and of dmesg, and check those.',
  },
} satisfies ReasonRows;

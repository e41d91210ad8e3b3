// What a host shows for each cause that the trace names. The trace has no signals, so this mapping
// is MODEL-LABELLED. It follows what real hosts show, and must never be bent to what gpuwarden catches.
import { GPUS_PER_NODE } from '../plan.ts';
import type { Fault } from './trace.ts';
import type { Server } from './world/server.ts';

export interface Cause {
  /** `slot` is the GPU or adapter that has the fault. Absent if an observer on the host sees nothing. */
  show?: (server: Server, slot: number) => void;
  /** How it ends: put right while the node runs, with a reboot, or with a new GPU and a reboot. */
  repair: 'live' | 'reboot' | 'gpu';
}

function cutLink(server: Server, slot: number): void {
  const adapter = server.adapter(slot);
  adapter.setLink(false);
  adapter.flap(1);
  server.log(`mlx5_core ${adapter.pciAddress} ensa${slot}np0: Link down`);
}

/** Many of the trace's names are those of IPMI's sensor states. */
function sensor(name: keyof Server['sensors'], states: string): Cause['show'] {
  return (server) => (server.sensors[name] = states);
}

const ext4Error = (disk: string) =>
  `EXT4-fs error (device ${disk}): ext4_lookup:1855: inode #131074: comm python3: iget: checksum invalid`;

const HOST_DOWN: Cause = { show: (server) => (server.isDown = true), repair: 'reboot' };

const CAUSES: Record<string, Cause> = {
  'GPU: GPU DBE(Double Bit ECC) > Threshold': {
    show(server, slot) {
      server.logXid(
        slot,
        48,
        'An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at physAddr 0x10a0c0e0 partition 2, subpartition 1.',
      );
      server.logXid(
        slot,
        63,
        'Row Remapper: New row (0x0000000010a0c0e0) marked for remapping, reset gpu to activate.',
      );
      server.logXid(slot, 94, 'Contained: SM (0x1). RST: No, D-RST: No');
      server.setGpu(slot, {
        'ecc.errors.uncorrected.volatile.total': 2,
        'remapped_rows.pending': 'Yes',
      });
      server.addToCounter(slot, 'ecc.errors.uncorrected.aggregate.total', 2);
      server.addToCounter(slot, 'remapped_rows.uncorrectable', 1);
    },
    repair: 'gpu',
  },
  // nvidia-smi's "Unable to determine the device handle for GPU…: Unknown Error".
  'GPU: GPU device unknow error': {
    show: (server, slot) => server.setGpu(slot, { lost: 'yes' }),
    repair: 'gpu',
  },
  'GPU: GPU Lost': {
    show(server, slot) {
      server.logXid(slot, 79, 'GPU has fallen off the bus.');
      server.setGpu(slot, { lost: 'yes' });
      server.writePci(slot, 'config', Buffer.alloc(64, 0xff));
    },
    repair: 'gpu',
  },
  'GPU: GPU device not found': {
    show: (server, slot) => server.tree.unbind(server.addressOf(slot)),
    repair: 'gpu',
  },
  'GPU: GPU PCI link width low': {
    show(server, slot) {
      server.setGpu(slot, { 'pcie.link.width.current': 8 });
      server.writePci(slot, 'current_link_width', '8\n');
    },
    repair: 'reboot',
  },
  // The trace does not say which Xid. This one is common, and no other cause covers it.
  'GPU: GPU xid Error': {
    show: (server, slot) =>
      server.logXid(
        slot,
        119,
        `Timeout after 6s of waiting for RPC response from GPU${slot} GSP! Expected function 76 (GSP_RM_CONTROL) (0x20803002 0x4).`,
      ),
    repair: 'gpu',
  },
  'GPU: nvidia-smi Timeout': { show: (server) => (server.isDriverHung = true), repair: 'reboot' },
  'GPU: GPU SBE(Single Bit ECC) > Threshold': {
    show: (server, slot) => server.setGpu(slot, { 'ecc.errors.corrected.volatile.total': 50_000 }),
    repair: 'gpu',
  },
  'GPU: GPU Temperature High': {
    show: (server, slot) =>
      server.setGpu(slot, {
        'temperature.gpu': 88,
        'temperature.gpu.tlimit': -1,
        'clocks_throttle_reasons.active': '0x0000000000000020',
        'clocks.current.sm': 1410,
      }),
    repair: 'gpu',
  },
  // Only a test finds these two.
  'GPU: GPU P2P Bandwidth Low': { repair: 'gpu' },
  'GPU: Silent Data Corruption': { repair: 'gpu' },

  'Parameter Plane Cable: Link Down': { show: cutLink, repair: 'live' },
  'Change: Remote Optical Module Failure': { show: cutLink, repair: 'live' },
  'Change: Y-cables Taken offline': {
    show(server, slot) {
      cutLink(server, slot);
      cutLink(server, (slot + 1) % GPUS_PER_NODE);
    },
    repair: 'live',
  },
  'NIC: NIC Link Speed low': {
    show: (server, slot) => server.adapter(slot).setLink(true, 200),
    repair: 'live',
  },
  'NIC: Rnic Gid Error': {
    show: (server, slot) => server.adapter(slot).setAddress(undefined),
    repair: 'live',
  },
  'NIC: NIC Lost': { show: (server, slot) => server.adapter(slot).leaveBus(), repair: 'reboot' },
  'NIC: NIC PCI link Width low': {
    show: (server, slot) => server.adapter(slot).write('current_link_width', 8),
    repair: 'reboot',
  },

  'Fan: Speed Critical (Sensor)': { show: (server) => (server.fans[0] = 300), repair: 'live' },
  'Fan: Redundancy Lost': { show: sensor('Fan Redundancy', 'Redundancy Lost'), repair: 'live' },
  'Power Supply: Power Supply Failure detected': {
    show: sensor('PS4 Status', 'Presence detected, Failure detected'),
    repair: 'live',
  },
  'Power Supply: Redundancy Lost': {
    show: (server) => (server.supplies[1] = 'empty'),
    repair: 'live',
  },
  'CPU: Machine Check Exception ( Uncorrectable )': {
    show(server) {
      server.log(
        'mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 1: bd80000000100134',
      );
      server.sensors['CPU1 Status'] = 'Presence detected, Uncorrectable machine check exception';
    },
    repair: 'reboot',
  },
  'CPU: Configuration Error': {
    show: sensor('CPU1 Status', 'Configuration Error, Presence detected'),
    repair: 'reboot',
  },
  'Motherboard Battery: Low': {
    show: sensor('CMOS Battery', 'Low, Presence Detected'),
    repair: 'reboot',
  },
  'RAID Card: Bus Correctable error': {
    show: sensor('RAID PCIe Status', 'Bus Correctable error'),
    repair: 'reboot',
  },
  'Riser Card: RiserCard Fault': {
    show: sensor('Riser1 Status', 'Fault Status, Device Installed'),
    repair: 'reboot',
  },
  'Motherboard: Motherboard Failed': HOST_DOWN,
  'Operating System: Kernel Panic': HOST_DOWN,
  'System Crash: Server down': HOST_DOWN,

  'File System: FS Readonly': {
    show: (server) =>
      server.log(ext4Error('nvme0n1'), 'EXT4-fs (nvme0n1): Remounting filesystem read-only'),
    repair: 'reboot',
  },
  'File System: FS: Multiple Disk FS Error': {
    show: (server) => server.log(ext4Error('nvme0n1'), ext4Error('nvme1n1')),
    repair: 'reboot',
  },
  'Firmware: Firmware mismatch': {
    show: (server, slot) => server.setGpu(slot, { vbios_version: '96.00.61.00.01' }),
    repair: 'reboot',
  },
  'Software Tool: Kubelet Date Absent': {
    show: (server) => (server.isKubeletDown = true),
    repair: 'live',
  },
};

export function nameOfCause(fault: Fault): string {
  return `${fault.class}: ${fault.description}`;
}

export function causeOf(fault: Fault): Cause {
  const name = nameOfCause(fault);
  const cause = CAUSES[name];
  if (!cause) throw new Error(`the replay has no signal for the cause "${name}"`);
  return cause;
}

// What healthy hosts show, and what must take no node out. This is model-labelled too.
import { MINUTE, SECOND } from '../../../model/time.ts';
import { GPUS_PER_NODE, range } from '../../plan.ts';
import type { Change, Server } from './server.ts';

const SLOTS = range(GPUS_PER_NODE);

const IDLE = {
  'utilization.gpu': 0,
  'power.draw': 71.2,
  'clocks_throttle_reasons.active': '0x0000000000000001',
  'clocks.current.sm': 345,
  'pcie.link.gen.current': 1,
};

const backToWork = (server: Server) => server.repair();

/** Each of these would be a fault if it lasted. */
function stumble(server: Server): void {
  server.setGpu(7, { 'clocks_throttle_reasons.active': '0x0000000000000020' });
  server.adapter(6).setLink(false);
  server.fans[1] = 300;
}

/** It crashes through its own fault, some errors are corrected, and the GPUs idle until the next job. */
function crashJob(server: Server): void {
  server.repair();
  server.logXid(1, 13, 'Graphics SM Warp Exception on (GPC 1, TPC 2, SM 0): Out Of Range Address');
  server.logXid(1, 43, 'Ch 00000008');
  server.logXid(
    2,
    31,
    'Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted @ 0x7f00_00000000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ',
  );
  server.log(
    'Memory cgroup out of memory: Killed process 4243 (python3) total-vm:1048576kB',
    'EDAC MC0: 1 CE memory read error on CPU1_DIMM_A1 (channel:0 slot:0 page:0x10a0c offset:0x0 grain:32 syndrome:0x0)',
    'pcieport 0000:00:01.0: PCIe Bus Error: severity=Correctable, type=Data Link Layer, (Receiver ID)',
  );
  server.setCorrectedErrors({ memory: 1, pcie: 3 });
  server.addToCounter(3, 'ecc.errors.corrected.volatile.total', 4);
  server.addToCounter(4, 'Link 3 CRC Errors', 2);
  server.adapter(5).flap(1);
  for (const slot of SLOTS) server.setGpu(slot, IDLE);
}

/** The agent starts before the ports have a link, and before the GPUs have joined their fabric. */
function startUp(server: Server): void {
  server.boot();
  for (const slot of SLOTS) {
    server.setGpu(slot, { ...IDLE, 'fabric.state': 'In Progress', 'fabric.status': 'N/A' });
    server.adapter(slot).setLink(false);
  }
}

const CRASHED_JOB: Change[] = [
  { at: 0, make: stumble, readAfterMs: [0] },
  { at: 20 * SECOND, make: crashJob, readAfterMs: [0, 2 * MINUTE, 12 * MINUTE] },
  { at: 15 * MINUTE, make: backToWork, readAfterMs: [0, 12 * MINUTE] },
];

const PLANNED_REBOOT: Change[] = [
  { at: 0, make: (server) => (server.isDown = true) },
  { at: 8 * MINUTE, make: startUp, readAfterMs: [MINUTE] },
  { at: 8 * MINUTE + 90 * SECOND, make: backToWork, readAfterMs: [0, 6 * MINUTE] },
];

/** Each node has each of these once, on a day without a fault. Their times are from their start. */
export const HARMLESS_EPISODES = [CRASHED_JOB, PLANNED_REBOOT];

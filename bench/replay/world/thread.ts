// The replay's thread. No agent hears from the controller, so each node plays its year once, and
// then each profile decides on the same reports.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import type { Played, Task } from '../play.ts';
import { watchServer, type NodeUpdate } from './agent.ts';
import { changesOn } from './changes.ts';
import { decide } from './controller.ts';
import { Server } from './server.ts';
import { setTime, useVirtualTime } from './virtual-time.ts';

async function play({ faults, nodes, days, folder }: Task): Promise<Played> {
  useVirtualTime();
  const updates: NodeUpdate[] = [];
  let readings = 0;
  for (const [place, node] of nodes.entries()) {
    const root = join(folder, `${place}`);
    const own = faults.filter((fault) => fault.node === node);
    setTime(0);
    const year = await watchServer(node, new Server(root), changesOn(node, own, days));
    updates.push(...year.updates);
    readings += year.readings;
    rmSync(root, { recursive: true });
  }
  updates.sort((a, b) => a.at - b.at);
  return { readings, default: decide('default', updates), training: decide('training', updates) };
}

void play(workerData as Task).then((played) => parentPort?.postMessage(played));

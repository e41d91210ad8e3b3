import { Lab } from '../../lab/lab.ts';
import { EtcdSnapshot } from './etcd-snapshot.ts';

/** Our CRDs, and admission. The API server takes its time to follow a change to these. */
const SHAPES_THE_SERVER =
  /^\/registry\/(apiextensions\.k8s\.io\/.*\.(gpuwarden\.dev|ibm\.ie\.com)$|(validating|mutating)\w+\/)/;

let kept;

/**
 * A control plane as `Lab.start` leaves it. An API server's start takes seconds of CPU, so a worker
 * keeps its own from file to file: etcd is put back as it was, and the scheduler and the controller
 * manager start anew. The lab's watchdog ends it when the worker ends.
 */
export async function keptControlPlane(programs) {
  if (kept && (await putBack(kept))) return kept.owner.cluster;
  await kept?.owner.stop();
  kept = undefined;
  const owner = await Lab.start(programs);
  kept = { owner, snapshot: await EtcdSnapshot.take(owner.cluster) };
  return owner.cluster;
}

async function putBack({ owner: { cluster }, snapshot }) {
  if (!cluster.hasFirstApiServer) return false;
  await cluster.stopControllers();
  const changed = await snapshot.changedKeys();
  if (changed.some((key) => SHAPES_THE_SERVER.test(key))) return false;
  await snapshot.restore();
  cluster.startControllers();
  return true;
}

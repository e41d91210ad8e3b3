import { onTestFinished } from 'vitest';
import { ApiProxy } from '../../lab/cluster/api-proxy.ts';

/** A proxy in front of the lab's API server, for the length of one test. */
export async function startProxy(lab) {
  const proxy = await ApiProxy.start(lab.cluster);
  onTestFinished(() => proxy.stop());
  return proxy;
}

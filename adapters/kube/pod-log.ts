import { PODS, type Pod } from '../../model/resources/core.ts';
import { readBody } from '../http.ts';
import { objectPath, type KubeClient } from './client.ts';

const MAX_LINES = 5000;
const MAX_BYTES = 2 * 1024 * 1024;

/** The end of what a pod's only container printed. */
export async function readPodLog(client: KubeClient, { metadata }: Pod): Promise<string> {
  const response = await client.transport.open({
    method: 'GET',
    path: objectPath(PODS, 'v1', { ...metadata, subresource: 'log' }),
    query: { tailLines: String(MAX_LINES), limitBytes: String(MAX_BYTES) },
  });
  return readBody(response, 2 * MAX_BYTES);
}

import { LIMITS } from '../../model/limits.ts';
import { PODS, type Pod } from '../../model/resources/core.ts';
import { readBody } from '../http.ts';
import { objectPath, type KubeClient } from './client.ts';

const LAST_LINES = 100;
/** One byte more tells a log that is too long from one that just fits. */
const ASKED_BYTES = LIMITS.activeCheckLogSize + 1;

export interface PodLog {
  output: string;
  /** It is past the limit, and has only its start and its last lines. */
  isCut: boolean;
}

/** What a pod's only container printed. */
export async function readPodLog(client: KubeClient, { metadata }: Pod): Promise<PodLog> {
  const read = async (query: Record<string, string>) => {
    const response = await client.transport.open({
      method: 'GET',
      path: objectPath(PODS, 'v1', { ...metadata, subresource: 'log' }),
      query: { ...query, limitBytes: String(ASKED_BYTES) },
    });
    // The kubelet need not keep to the limit exactly.
    const text = await readBody(response, 2 * ASKED_BYTES);
    const isCut = Buffer.byteLength(text) >= ASKED_BYTES;
    // Half a number would be read as another number.
    return { output: isCut ? text.slice(0, text.lastIndexOf('\n') + 1) : text, isCut };
  };
  const start = await read({});
  if (!start.isCut) return start;
  const end = await read({ tailLines: String(LAST_LINES) });
  return { output: start.output + end.output, isCut: true };
}

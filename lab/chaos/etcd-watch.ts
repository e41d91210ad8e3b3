// A watch on the API server can lose events when that restarts. One on etcd has them all, in order.
import { createInterface } from 'node:readline';
import { send } from '../../adapters/http.ts';
import { DAY } from '../../model/time.ts';
import { AMD_DRIVER, AMD_SLICES } from '../cluster/amd-slices.ts';
import { LOOPBACK } from '../processes/ports.ts';
import { RECORDED_KINDS, type Change } from './stored-objects.ts';

interface KeyValue {
  value?: string;
  mod_revision: string;
}

interface EtcdEvent {
  type?: 'DELETE';
  kv: KeyValue;
  prev_kv?: KeyValue;
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** Every change to the recorded kinds since etcd started. The API server has to store JSON. */
export async function* changesInEtcd(port: number, signal: AbortSignal): AsyncIterable<Change> {
  const watch = { key: base64('/registry/'), range_end: base64('/registry0') };
  const response = await send(new URL(`http://${LOOPBACK}:${port}/v3/watch`), {
    method: 'POST',
    body: JSON.stringify({ create_request: { ...watch, start_revision: 1, prev_kv: true } }),
    deadlineMs: 7 * DAY,
    signal,
  });
  for await (const line of createInterface({ input: response })) {
    const { result } = JSON.parse(line) as { result?: { events?: EtcdEvent[] } };
    if (!result) throw new Error(`etcd answered its watch with ${line}`);
    yield* (result.events ?? []).flatMap((event) => changeOf(event) ?? []);
  }
  throw new Error('etcd ended its watch');
}

function changeOf({ type, kv, prev_kv: previous }: EtcdEvent): Change | undefined {
  const isDeletion = type === 'DELETE';
  const text = Buffer.from((isDeletion ? previous : kv)?.value ?? '', 'base64').toString();
  if (!text.startsWith('{')) return undefined;
  const stored = JSON.parse(text) as {
    kind?: string;
    metadata?: object;
    spec?: { driver?: string };
  };
  const resource =
    stored.spec?.driver === AMD_DRIVER
      ? AMD_SLICES
      : RECORDED_KINDS.find(({ kind }) => kind === stored.kind);
  if (!resource) return undefined;
  const metadata = { ...stored.metadata, resourceVersion: kv.mod_revision };
  const object = resource.schema.parse({ ...stored, metadata });
  const revision = Number(kv.mod_revision);
  return { revision, at: Date.now(), plural: resource.plural, object, isDeletion };
}

import type { Lab } from '../lab/lab.ts';
import { LOOPBACK } from '../lab/processes/ports.ts';

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** As one transaction, of which etcd takes 128 operations at most. */
export async function putInEtcd({ cluster }: Lab, entries: [key: string, json: string][]) {
  const success = entries.map(([key, json]) => ({
    requestPut: { key: base64(key), value: base64(json) },
  }));
  const url = `http://${LOOPBACK}:${cluster.ports.etcd}/v3/kv/txn`;
  const reply = await fetch(url, { method: 'POST', body: JSON.stringify({ success }) });
  const answer = await reply.text();
  if (!reply.ok) throw new Error(`etcd refused the copies: ${answer}`);
}

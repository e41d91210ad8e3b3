import { LOOPBACK } from '../../lab/processes/ports.ts';

/** What the API server keeps about itself. */
const SERVERS_OWN =
  /^\/registry\/(apiregistration\.k8s\.io|leases\/kube-system|ranges|ipaddresses|servicecidrs|flowschemas|prioritylevelconfigurations)\//;
const LONGEST_TRANSACTION = 128;

// etcd's JSON has keys and values in base64.
const encode = (text) => Buffer.from(text).toString('base64');
const decode = (text) => Buffer.from(text, 'base64').toString();

/** A control plane's objects. They go back behind the API server, so no finalizer holds one up. */
export class EtcdSnapshot {
  #url;
  #values;

  static async take({ ports }) {
    const snapshot = new EtcdSnapshot();
    snapshot.#url = `http://${LOOPBACK}:${ports.etcd}/v3/kv`;
    snapshot.#values = await snapshot.#read();
    return snapshot;
  }

  /** Of the objects that were created, changed or deleted since. */
  async changedKeys() {
    const now = await this.#read();
    const keys = new Set([...now.keys(), ...this.#values.keys()]);
    return [...keys].filter((key) => now.get(key) !== this.#values.get(key));
  }

  async restore() {
    // A write of a process that was killed can still land meanwhile.
    for (let keys; (keys = await this.changedKeys()).length > 0;) {
      const operations = keys.map((key) =>
        this.#values.has(key)
          ? { requestPut: { key: encode(key), value: this.#values.get(key) } }
          : { requestDeleteRange: { key: encode(key) } },
      );
      while (operations.length > 0)
        await this.#call('txn', { success: operations.splice(0, LONGEST_TRANSACTION) });
    }
  }

  async #read() {
    const range = { key: encode('/registry/'), range_end: encode('/registry0') };
    const { kvs } = await this.#call('range', range);
    const entries = kvs.map(({ key, value }) => [decode(key), value]);
    return new Map(entries.filter(([key]) => !SERVERS_OWN.test(key)));
  }

  async #call(method, body) {
    const request = { method: 'POST', body: JSON.stringify(body) };
    const reply = await fetch(`${this.#url}/${method}`, request);
    if (!reply.ok) throw new Error(`etcd refused a ${method}: ${await reply.text()}`);
    return reply.json();
  }
}

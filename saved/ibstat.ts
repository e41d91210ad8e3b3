import type { FormatReader, Sink } from './format-reader.ts';
import { TOO_MANY_PORTS } from './port-listing.ts';

/** The colon is there when one port is asked for. */
const ADAPTER = /^CA:? ['‘]([\w.-]{1,64})['’]$/;
/** It stops at the first adapter that it cannot read. */
const PANIC = /^ibpanic: .*stat of IB device '([\w.-]{1,64})' failed/;
const PORT = /^Port (\d{1,3}):$/;
const FIELD = /^([A-Za-z ]{1,20}):(.*)$/s;

// ibstat prints what it reads from sysfs, so its fields go under those files' names.
const ADAPTER_FILES = new Map([
  ['CA type', 'hca_type'],
  ['System image GUID', 'sys_image_guid'],
]);
const PORT_FILES = new Map([
  ['State', 'state'],
  ['Physical state', 'phys_state'],
  ['Rate', 'rate'],
  ['Link layer', 'link_layer'],
]);
const OTHER_FIELD =
  /^(Number of ports|(Firm|Hard)ware version|(Node|Port) GUID|(Base|SM) lid|LMC|Capability mask)$/;

export class Ibstat implements FormatReader {
  readonly format = 'ibstat';
  readonly #sink: Sink;
  #adapter: { name: string; portsLeft: number; port?: string } | undefined;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const unread = PANIC.exec(line)?.[1];
    if (unread) {
      this.#sink.problem(`ibstat stopped at ${unread}, which it could not read`);
      return true;
    }
    const name = ADAPTER.exec(line)?.[1];
    if (name) {
      this.end();
      this.#adapter = { name, portsLeft: 1 };
      return true;
    }
    const adapter = this.#adapter;
    if (!adapter) return false;
    const port = PORT.exec(line)?.[1];
    if (port) adapter.port = port;
    return port !== undefined || this.#readField(line);
  }

  end(): void {
    if (this.#adapter) this.#sink.problem(`ibstat's ports of ${this.#adapter.name} are cut short`);
    this.#adapter = undefined;
  }

  #readField(line: string): boolean {
    const adapter = this.#adapter;
    const [, field = '', text = ''] = FIELD.exec(line) ?? [];
    if (!adapter) return false;
    const listing = this.#sink.evidence.rdma;
    const value = text.trim();
    const [ofAdapter, ofPort] = [ADAPTER_FILES.get(field), PORT_FILES.get(field)];
    if (ofAdapter) listing.setOnDevice(adapter.name, ofAdapter, value);
    else if (ofPort && adapter.port) listing.setOnPort(adapter.name, adapter.port, ofPort, value);
    else if (!OTHER_FIELD.test(field)) return false;

    if (listing.isOverfull) this.#sink.problem(TOO_MANY_PORTS);
    if (field === 'Number of ports') adapter.portsLeft = Number(value) || 1;
    // This is a port's last line.
    if (field === 'Link layer' && --adapter.portsLeft === 0) this.#adapter = undefined;
    return true;
  }
}

import type { FormatReader, Sink } from './format-reader.ts';
import { TOO_MANY_PORTS } from './port-listing.ts';

const TEXT = /^link ([\w.-]{1,64})\/(\d{1,3}) (.{0,200})state (\w+) physical_state (\w+)/;
const FIELD_OR_END = /"(ifname|port|lid|state|physical_state)": ?"?([\w.-]{0,64})|\}/g;

type Link = Partial<Record<string, string>>;

/** `rdma link`, as text or JSON. Only InfiniBand ports have a LID. */
export class RdmaLink implements FormatReader {
  readonly format = 'rdma link';
  readonly #sink: Sink;
  #link: Link = {};

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const [, ifname, port, between = '', state, physical_state] = TEXT.exec(line) ?? [];
    const lid = /\blid (\d+)/.exec(between)?.[1];
    if (ifname) return this.#add({ ifname, port, lid, state, physical_state });

    let isTaken = false;
    // Indented JSON has a field a line.
    for (const [, field, value] of line.matchAll(FIELD_OR_END)) {
      if (field) this.#link[field] = value;
      else isTaken = this.#endObject() || isTaken;
    }
    return isTaken;
  }

  end(): void {
    this.#endObject();
  }

  #endObject(): boolean {
    const link = this.#link;
    this.#link = {};
    return link.physical_state !== undefined && this.#add(link);
  }

  #add({ ifname, port, lid, state, physical_state = '' }: Link): boolean {
    if (!ifname || !port || !state) {
      this.#sink.problem('an entry of rdma link lacks its name, port or state');
      return true;
    }
    const listing = this.#sink.evidence.rdma;
    listing.setOnPort(ifname, port, 'state', state);
    listing.setOnPort(ifname, port, 'phys_state', physical_state);
    listing.setOnPort(ifname, port, 'link_layer', lid === undefined ? 'Ethernet' : 'InfiniBand');
    if (listing.isOverfull) this.#sink.problem(TOO_MANY_PORTS);
    return true;
  }
}

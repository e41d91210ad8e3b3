// Readings of InfiniBand and RoCE, which the kernel shows alike, as RDMA devices.
import type { KnownAdapter } from './resources/known-network.ts';

/** Errors on the cable, under the kernel's names. */
export const LINK_ERRORS = [
  'symbol_error',
  'port_rcv_errors',
  'link_error_recovery',
  'local_link_integrity_errors',
] as const;
/** Congestion, or a fault at the other end, causes these too. */
export const TRANSPORT_ERRORS = ['local_ack_timeout_err', 'packet_seq_err'] as const;
export type LinkError = (typeof LINK_ERRORS)[number];

/** A slower Ethernet port with no RDMA traffic is taken for an ordinary one. */
const ROCE_GIGABITS = 100;

export interface RdmaPort {
  /** As device/port. */
  name: string;
  pciAddress?: string;
  model?: string;
  /** The same for all ports of one card. */
  card?: string;
  state: string;
  isActive: boolean;
  /** A cable leads to a live switch port. */
  hasLink?: boolean;
  gigabits?: number;
  /** InfiniBand's counter stops at 255. */
  linkLosses?: number;
  errors?: Partial<Record<LinkError | (typeof TRANSPORT_ERRORS)[number], number>>;
}

export interface RocePort extends RdmaPort {
  /** Whether it has a RoCE v2 GID that can be routed. */
  hasGid?: boolean;
  hasRdmaTraffic?: boolean;
  /** Its network interface is in another namespace, whose owner may set it up and down. */
  isInPod?: boolean;
}

export interface PcieLink {
  width?: number;
  generation?: number;
}

/** One PCI function that has RDMA ports. */
export interface NetworkAdapter {
  name: string;
  pciAddress?: string;
  model?: string;
  /** As a virtual machine sees one. Its host can take it away at any time. */
  isVirtualFunction: boolean;
  /** False when its configuration space reads as all ones. */
  answers: boolean;
  link: PcieLink;
  /** The most that both the adapter and its slot can do. */
  maxLink: PcieLink;
  pcieErrors: { correctable?: number; uncorrectable?: number };
}

export interface RdmaReading {
  infinibandPorts: RdmaPort[];
  rocePorts: RocePort[];
  adapters: NetworkAdapter[];
  /** Of a live host: each function on the PCI bus, with or without a driver, and whether it answers. */
  onBus?: Map<string, boolean>;
  /** An agent adds those that it has seen in use. */
  knownAdapters?: KnownAdapter[];
}

/** Names can change places when the driver is loaded again, and addresses do not. */
export function portKey({ name, pciAddress }: { name: string; pciAddress?: string }): string {
  return pciAddress ? `${pciAddress}/${name.split('/')[1]}` : name;
}

export function gidKey(port: { name: string; pciAddress?: string }): string {
  return `${portKey(port)} GID`;
}

/** Many ordinary Ethernet ports have an RDMA device too. */
export function isRoceInUse({ isActive, gigabits = 0, hasRdmaTraffic }: RocePort): boolean {
  return isActive && (gigabits >= ROCE_GIGABITS || hasRdmaTraffic === true);
}

export interface AdapterInUse extends NetworkAdapter {
  linkLayer: KnownAdapter['linkLayer'];
  /** Of its active ports together. */
  gigabits: number;
}

export function adaptersInUse(reading: RdmaReading): AdapterInUse[] {
  const infiniband = reading.infinibandPorts.filter(({ isActive }) => isActive);
  const inUse = [...infiniband, ...reading.rocePorts.filter(isRoceInUse)];
  return reading.adapters.flatMap((adapter) => {
    const isOwn = ({ name }: RdmaPort) => name.startsWith(`${adapter.name}/`);
    const ports = inUse.filter(isOwn);
    if (ports.length === 0) return [];
    const gigabits = ports.reduce((sum, port) => sum + (port.gigabits ?? 0), 0);
    return { ...adapter, gigabits, linkLayer: infiniband.some(isOwn) ? 'InfiniBand' : 'Ethernet' };
  });
}

export function describeAdapter(adapter: { name: string; pciAddress?: string }): string {
  return adapter.pciAddress ? `${adapter.name} (${adapter.pciAddress})` : adapter.name;
}

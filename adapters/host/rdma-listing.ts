import { LIMITS } from '../../model/limits.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import {
  LINK_ERRORS,
  TRANSPORT_ERRORS,
  type NetworkAdapter,
  type RdmaPort,
  type RdmaReading,
  type RocePort,
} from '../../model/rdma.ts';
import { plainLine } from '../../model/text.ts';

export const STATE_FILES = ['state', 'phys_state', 'rate'];
const ERROR_FILES = [
  ...LINK_ERRORS.map((kind) => [kind, `counters/${kind}`] as const),
  ...TRANSPORT_ERRORS.map((kind) => [kind, `hw_counters/${kind}`] as const),
];
export const COUNTER_FILES = ['counters/link_downed', ...ERROR_FILES.map(([, file]) => file)];
/** On an Ethernet port this counts only RDMA packets. */
export const TRAFFIC_FILE = 'counters/port_rcv_packets';
const PORT_FILES = [
  ...STATE_FILES,
  ...COUNTER_FILES,
  TRAFFIC_FILE,
  'link_layer',
  'carrier_down_count',
];

const PORT_LINE = /^([\w./:-]*\/)?([\w.-]+)\/ports\/(\d+)\/([\w/]+): *(.*)$/s;
const DEVICE_LINE =
  /^([\w./:-]*)\/(hca_type|sys_image_guid|uevent|(?:current|max)_link_(?:speed|width)|aer_dev_(?:correctable|nonfatal|fatal)): *(.*)$/s;
const GID_FILE = /^(gids|gid_attrs\/types)\/(\d{1,3})$/;
/** The CA types of ConnectX virtual functions. */
const VIRTUAL_FUNCTION = /^MT41(00|14|16|18|20|22|24|26)$/;
const GIGATRANSFERS = [2.5, 5, 8, 16, 32, 64];
/** The width when the register reads as all ones. */
const NO_ANSWER = 63;

type Files = Map<string, string>;

interface ListedPort {
  device: string;
  files: Files;
  /** One bit for each slot of the GID table. */
  gids?: { routable: bigint; notV2: bigint };
}

/** Not an empty slot, and not link-local. */
export function isRoutableGid(gid: string): boolean {
  return /[1-9a-f]/i.test(gid) && !/^fe80:/i.test(gid);
}

/** Collects ports and adapters from lines of `path:value`, as `grep -r .` prints them from sysfs. */
export class RdmaListing {
  /** Whether a port has been left out for the limit. */
  isOverfull = false;
  readonly #ports = new Map<string, ListedPort>();
  /** By the RDMA device's name, or by PCI address. */
  readonly #devices = new Map<string, Files>();

  /** Returns whether the line is about a port or an adapter. */
  read(line: string): boolean {
    return (line.includes('/ports/') && this.#readPort(line)) || this.#readDevice(line);
  }

  setOnPort(device: string, number: string, file: string, value: string): void {
    const name = `${device}/${number}`;
    if (!this.#ports.has(name) && this.#ports.size < LIMITS.savedPorts)
      this.#ports.set(name, { device, files: new Map() });
    const port = this.#ports.get(name);
    if (!port) return void (this.isOverfull = true);
    if (PORT_FILES.includes(file)) port.files.set(file, plainLine(value, 60));
    const [, table, slot = ''] = GID_FILE.exec(file) ?? [];
    if (!table) return;
    if (table === 'gids') {
      port.gids ??= { routable: 0n, notV2: 0n };
      if (isRoutableGid(value)) port.gids.routable |= 1n << BigInt(slot);
    } else if (!/v2/i.test(value)) {
      port.gids ??= { routable: 0n, notV2: 0n };
      port.gids.notV2 |= 1n << BigInt(slot);
    }
  }

  setOnDevice(device: string, file: string, value: string): void {
    if (!this.#devices.has(device) && this.#devices.size < 2 * LIMITS.savedPorts)
      this.#devices.set(device, new Map());
    this.#devices.get(device)?.set(file, plainLine(value, 60));
  }

  /** Without the ports whose state could not be read. */
  reading(): RdmaReading {
    const infinibandPorts: RdmaPort[] = [];
    const rocePorts: RocePort[] = [];
    const adapters = new Map<string, NetworkAdapter>();
    for (const [name, { device, files, gids }] of this.#ports) {
      const ofDevice = this.#filesOf(device);
      adapters.set(device, adapterOf(device, ofDevice));
      const port = portOf(name, files, ofDevice);
      if (!port) continue;
      if (files.get('link_layer') !== 'Ethernet') infinibandPorts.push(port);
      else
        rocePorts.push({
          ...port,
          linkLosses: whole(files.get('carrier_down_count')) ?? port.linkLosses,
          hasGid: gids && (gids.routable & ~gids.notV2) !== 0n,
          hasRdmaTraffic: parseFloat(files.get(TRAFFIC_FILE) ?? '') > 0,
        });
    }
    return { infinibandPorts, rocePorts, adapters: [...adapters.values()] };
  }

  #filesOf(device: string): Files {
    const own = this.#devices.get(device) ?? new Map<string, string>();
    return new Map([...(this.#devices.get(own.get('address') ?? '') ?? []), ...own]);
  }

  #readPort(line: string): boolean {
    const [, above = '', device, number = '', file = '', value = ''] = PORT_LINE.exec(line) ?? [];
    if (!device) return false;
    this.setOnPort(device, number, file, value);
    const [folder = '', kind] = above.split('/').slice(-3);
    const address = kind === 'infiniband' && canonicalPciAddress(folder);
    if (address) this.setOnDevice(device, 'address', address);
    return true;
  }

  #readDevice(line: string): boolean {
    const [, path = '', file, value = ''] = DEVICE_LINE.exec(line) ?? [];
    if (!file) return false;
    const folders = path.split('/');
    const isOfSlot = folders.at(-1) === '..';
    const owner = folders.findLast((folder) => folder !== '..' && folder !== 'device') ?? '';
    const device = canonicalPciAddress(owner) ?? owner;
    if (file === 'uevent') {
      const address = canonicalPciAddress(/^PCI_SLOT_NAME=(.*)/.exec(value)?.[1] ?? '');
      if (address) this.setOnDevice(device, 'address', address);
      return address !== undefined;
    }
    const kept = file.startsWith('aer') ? /^TOTAL_ERR_\w+ (\d+)/.exec(value)?.[1] : value;
    if (kept) this.setOnDevice(device, isOfSlot ? `../${file}` : file, kept);
    return true;
  }
}

function whole(text = ''): number | undefined {
  const value = parseInt(text, 10);
  return Number.isSafeInteger(value) ? value : undefined;
}

function portOf(name: string, files: Files, ofDevice: Files): RdmaPort | undefined {
  const [state, physical] = ['state', 'phys_state'].map((file) =>
    files.get(file)?.replace(/^\d+: /, ''),
  );
  if (!state) return undefined;
  const pciAddress = ofDevice.get('address');
  return {
    name,
    pciAddress,
    model: ofDevice.get('hca_type'),
    card: pciAddress?.slice(0, -2) ?? ofDevice.get('sys_image_guid'),
    state: [state, physical].filter(Boolean).join(', '),
    isActive: /^active/i.test(state),
    hasLink: /^link_?up/i.test(physical ?? ''),
    gigabits: whole(files.get('rate')),
    linkLosses: whole(files.get('counters/link_downed')),
    errors: Object.fromEntries(ERROR_FILES.map(([kind, file]) => [kind, whole(files.get(file))])),
  };
}

function adapterOf(name: string, files: Files): NetworkAdapter {
  // A hypervisor that hides the link shows a width of 0, and an unknown speed.
  const width = (file: string) => {
    const lanes = whole(files.get(file));
    return lanes && lanes > 0 && lanes < NO_ANSWER ? lanes : undefined;
  };
  const generation = (file: string) =>
    GIGATRANSFERS.indexOf(parseFloat(files.get(file) ?? '')) + 1 || undefined;
  const lowest = (valueOf: typeof width, file: string) => {
    const known = [file, `../${file}`].flatMap((one) => valueOf(one) ?? []);
    return known.length > 0 ? Math.min(...known) : undefined;
  };
  const [correctable, nonFatal, fatal] = ['correctable', 'nonfatal', 'fatal'].map((kind) =>
    whole(files.get(`aer_dev_${kind}`)),
  );
  const model = files.get('hca_type');
  return {
    name,
    pciAddress: files.get('address'),
    model,
    isVirtualFunction: VIRTUAL_FUNCTION.test(model ?? ''),
    answers: whole(files.get('current_link_width')) !== NO_ANSWER,
    link: { width: width('current_link_width'), generation: generation('current_link_speed') },
    maxLink: {
      width: lowest(width, 'max_link_width'),
      generation: lowest(generation, 'max_link_speed'),
    },
    pcieErrors: {
      correctable,
      uncorrectable: (nonFatal ?? fatal) === undefined ? undefined : (nonFatal ?? 0) + (fatal ?? 0),
    },
  };
}

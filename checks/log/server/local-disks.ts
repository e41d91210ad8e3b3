import { LIMITS } from '../../../model/limits.ts';

/** This leaves out loop, nbd, rbd, drbd and the like, and the BMC's virtual CD and floppy. */
const MAY_BE_LOCAL = /^(nvme\d|(sd|vd|xvd)[a-z]|md|dm-\d|mmcblk\d|bcache\d|pmem\d)/;
const SCSI_HOST = /^scsi (host\d{1,9}): (iSCSI|SRP\b|Emulex|qla2xxx|usb-storage)?/;
const SCSI_DISK = /^sd (\d{1,9}):[\d:]{5,40} \[(sd[a-z]{1,4})\] /;
const NVME = /^nvme (nvme\d{1,9}): (?:(new ctrl: )|pci function )/;
const WHOLE_DISK = /^(sd[a-z]+|nvme\d+)/;

/** Learns which disks are on the network or on USB, from the lines that announced them. */
export class LocalDisks {
  readonly #foreign = new Set<string>();

  read(text: string): void {
    const [, controller, transport] = SCSI_HOST.exec(text) ?? NVME.exec(text) ?? [];
    if (controller) return this.#note(controller, transport !== undefined);
    const [, host, disk] = SCSI_DISK.exec(text) ?? [];
    if (disk) this.#note(disk, this.#foreign.has(`host${host}`));
  }

  mayHave(device: string): boolean {
    return MAY_BE_LOCAL.test(device) && !this.#foreign.has(WHOLE_DISK.exec(device)?.[0] ?? '');
  }

  #note(name: string, isForeign: boolean): void {
    this.#foreign.delete(name);
    if (isForeign) this.#foreign.add(name);
    const [oldest = ''] = this.#foreign;
    if (this.#foreign.size > LIMITS.serverParts) this.#foreign.delete(oldest);
  }
}

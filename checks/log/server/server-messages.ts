import { adapterEvent } from './adapter-lines.ts';
import { diskEvents } from './disk-lines.ts';
import type { ServerEvent } from './events.ts';
import { LocalDisks } from './local-disks.ts';
import { MemoryLines } from './memory-lines.ts';

/** Every message that has a rule has one of these. It is run on each line of a large log. */
export const SERVER_WORDS =
  /EDAC MC|Hardware Err|mce: Unc|Memory fail|Kernel panic|nvme nvme|block nvme|md\/raid|md\/linear|md: md|EXT4-fs|XFS \(|BTRFS |error, dev |scsi host|\] Attached SCSI|mlx5_core/;
const START =
  /^(EDAC MC|(\{\d+\})?\[Hardware Error|mce: |Memory failure: |Kernel panic|nvme nvme|block nvme|md[/:]|EXT4-fs |XFS \(|BTRFS |(blk_update_request: |print_req_error: )?(I\/O|critical medium) error, |scsi host|sd \d|mlx5_core \S+ (?!\S+: Link ))/;
/** A crash is logged as `name[pid]: …`, and the process chooses its name and its file's. */
const OF_PROCESS = /^.{0,15}\[\d+\]/s;

export function isServerMessage(text: string): boolean {
  return START.test(text) && SERVER_WORDS.test(text) && !OF_PROCESS.test(text);
}

/** Reads one boot's messages about the server, given without their time stamps. */
export class ServerMessages {
  readonly #memory = new MemoryLines();
  readonly #disks = new LocalDisks();

  /** Only a message's start counts, since the rest can quote a name that a workload chose. */
  parse(text: string): ServerEvent[] {
    if (!isServerMessage(text)) return [];
    const event = adapterEvent(text) ?? this.#memory.parse(text);
    if (event) return [event];
    this.#disks.read(text);
    return diskEvents(text).filter(
      ({ kind, part = '' }) => kind === 'ended' || this.#disks.mayHave(part),
    );
  }
}

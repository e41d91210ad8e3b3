import type { Finding } from './finding.ts';
import { GENERAL_WORDING } from './general-wording.ts';
import { withNames } from './placeholders.ts';
import { POLICY_TABLE } from './reasons.ts';
import { POWER_CABLE_XID } from './xid-catalog.ts';

/** Where a finding is, as far as that is known. Only a node of a cluster has a name. */
export interface Place {
  node?: string;
  uuid?: string;
  pciAddress?: string;
  /** As a report names it. */
  vendor?: string;
}

type Subject = Pick<Finding, 'reason' | 'xid' | 'part'>;

const POWER_CABLES =
  "Power the node off, and connect or reseat the GPU's power cables. A reboot alone will not help.";

/** How to do, in a cluster, what a step asks for in words. */
const IN_A_CLUSTER: [asked: RegExp, how: string][] = [
  [
    /drain the node|reboot the node|power the node off/i,
    'Before the work, run `kubectl drain NODE --ignore-daemonsets`; after it, `kubectl uncordon NODE`.',
  ],
  [
    /drain the GPU|take the GPU out of service/i,
    'To drain the GPU, run `gpuwarden drain UUID --reason REASON`.',
  ],
];

/** For a name that is not known. */
const IN_WORDS = [
  [' -i UUID`', ' -i` with its UUID or address'],
  [' UUID`', '` on the GPU'],
  [' -p ADDRESS`', '`, with -p and its address'],
  [' /dev/PART`', '` on the array'],
] as const;

/** Rows are worded for the vendor that a report does not name. Only that one has long UUIDs. */
function rowFor(reason: Subject['reason'], { vendor, uuid }: Place) {
  const isOfOther = vendor !== undefined || /^GPU-\w{16}$/i.test(uuid ?? '');
  return { ...POLICY_TABLE[reason], ...(isOfOther && GENERAL_WORDING[reason]) };
}

export function meaningOf({ reason }: Subject, place: Place = {}): string {
  return rowFor(reason, place).meaning;
}

/** The next step in the reason's row, unless the Xid shows a better one. Commands are in backticks. */
export function nextStepFor({ reason, xid, part }: Subject, place: Place = {}): string {
  const { node, uuid, pciAddress: address } = place;
  const isCable = xid === POWER_CABLE_XID && reason === 'ServiceRequired';
  const step = isCable ? POWER_CABLES : rowFor(reason, place).nextStep;
  const names = { node, uuid, address, part, reason };
  const commands = IN_A_CLUSTER.filter(([asked]) => node && asked.test(step))
    .map(([, how]) => withNames(how, names))
    .filter((how) => !/ (NODE|UUID) /.test(how));
  // nvidia-smi takes an address too, and a kernel log may have nothing else.
  const named = withNames(uuid || !address ? step : step.replace('-i UUID', '-i ADDRESS'), names);
  const worded = IN_WORDS.reduce((text, [open, words]) => text.replace(open, words), named);
  return [worded, ...commands].join(' ');
}

export function plainNextStep(finding: Subject, place?: Place): string {
  return nextStepFor(finding, place).replaceAll('`', '');
}

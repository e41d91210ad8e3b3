// The drains, silences and pauses that are in force: who asked, why, and until when.
import type { FleetState } from '../../model/fleet-state.ts';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import { authorOf } from '../../model/resources/authors.ts';
import { hasExpired } from '../../model/resources/controls.ts';
import {
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
} from '../../model/resources/core.ts';
import { isoTime, parseTime } from '../../model/time.ts';
import { gpuLink, limited, nodeLink, type Section } from './layout.ts';

const MOST_ROWS = 50;

export interface Control {
  kind: 'Pause' | 'Drain' | 'Silence';
  node?: string;
  uuid?: string;
  /** The only reason that a silence covers. */
  reason?: string;
  /** Only gpuwarden's own commands record it. */
  by?: string;
  comment?: string;
  until?: string;
}

type State = Pick<FleetState, 'pauses' | 'silences' | 'nodes' | 'gpus'>;

export function controlsIn({ pauses, silences, nodes, gpus }: State, now: number): Control[] {
  const controls: Control[] = [];
  for (const pause of pauses) controls.push({ kind: 'Pause', ...pause.spec, by: authorOf(pause) });
  for (const node of nodes) {
    const { name, annotations } = node.metadata;
    const comment = annotations?.[MAINTENANCE_ANNOTATION];
    if (comment === undefined) continue;
    const until = annotations?.[MAINTENANCE_UNTIL_ANNOTATION];
    controls.push({ kind: 'Drain', node: name, comment, until, by: authorOf(node) });
  }
  for (const gpu of gpus) {
    if (!gpu.spec?.maintenance || !gpu.status || gpu.status.retiredAt) continue;
    const { reason: comment, until } = gpu.spec.maintenance;
    const { node, uuid } = gpu.status;
    controls.push({ kind: 'Drain', node, uuid, comment, until, by: authorOf(gpu) });
  }
  for (const silence of silences) {
    const uuid = canonicalUuid(silence.spec.uuid) ?? silence.spec.uuid;
    controls.push({ kind: 'Silence', ...silence.spec, uuid, by: authorOf(silence) });
  }
  return controls.filter(({ until }) => !hasExpired(until, now));
}

interface Explained {
  nodes: { name: string; findings: { reason: string }[] }[];
  gpus: { uuid: string; findings: { reason: string }[] }[];
}

/** Those that bear on what an explanation shows. */
export function controlsOn({ nodes, gpus }: Explained, controls: Control[]): Control[] {
  const found = [...nodes, ...gpus].flatMap(({ findings }) => findings.map(({ reason }) => reason));
  return controls.filter(
    ({ node, uuid, reason }) =>
      (!node || nodes.some(({ name }) => name === node)) &&
      (!uuid || gpus.some((gpu) => gpu.uuid === uuid)) &&
      (!reason || Boolean(node ?? uuid) || found.includes(reason)),
  );
}

export function controlTable(controls: Control[]): Section {
  const { items, note } = limited(controls, MOST_ROWS, 'drains and silences');
  const isAnyUnnamed = items.some(({ by }) => !by);
  const notes = [note, isAnyUnnamed && 'Nobody is recorded for what was done with kubectl.'];
  return {
    title: 'Drains, silences and pauses',
    header: ['What', 'Node', 'GPU', 'By', 'Until', 'Why'],
    rows: items.map(({ kind, node, uuid, reason, by, comment, until }) => [
      reason ? `${kind} of ${reason}` : kind,
      node ? nodeLink(node) : 'any',
      uuid ? gpuLink(uuid) : 'all',
      by ?? 'not recorded',
      endOf(until) ?? 'no end',
      comment || 'no reason given',
    ]),
    note: notes.filter(Boolean).join(' ') || undefined,
  };
}

export function describePause({ by, comment, until }: Control): string {
  const end = endOf(until) ?? 'someone runs `gpuwarden resume`';
  return `The fleet is paused until ${end}${comment ? `: ${comment}` : ''} (by ${by ?? 'someone unnamed'})`;
}

export function describeSilence({ uuid, node, reason, until, comment }: Control): string {
  const scope = [uuid, node, reason].filter(Boolean).join(', ');
  return `${scope} is silenced until ${until}${comment ? `: ${comment}` : ''}`;
}

/** What is not a time never runs out. */
function endOf(until: string | undefined): string | undefined {
  const time = parseTime(until ?? '');
  return time === undefined ? undefined : isoTime(time);
}

import { describeSilence } from '../../exporter/status/controls.ts';
import { limited, SYMBOLS, type Section } from '../../exporter/status/layout.ts';
import { overviewSections } from '../../exporter/status/overview-sections.ts';
import { overviewOf, type GpuSummary, type Overview } from '../../exporter/status/overview.ts';
import { clock } from '../../model/clock.ts';
import { describeMode } from '../../model/fleet-mode.ts';
import { HEALTHS } from '../../model/health.ts';
import { asJson } from '../json-text.ts';
import type { ClusterChoice } from '../connect.ts';
import { readFleet } from './read-fleet.ts';
import { safe, sectionLines } from '../terminal.ts';

const MOST_NODES = 20;

export interface Options extends ClusterChoice {
  output: 'text' | 'json';
  namespace?: string;
}

const print = (lines: string[]) => void process.stdout.write(`${lines.join('\n')}\n`);

export async function status(options: Options): Promise<void> {
  const { mode, ...state } = await readFleet(options);
  const overview = overviewOf(state, clock.now());
  if (options.output === 'json') {
    // People see silences in a table, and scripts read them among the notices.
    const silences = overview.controls.filter(({ kind }) => kind === 'Silence');
    const notices = [...overview.notices, ...silences.map(describeSilence)];
    return print([asJson({ ...overview, notices, mode })]);
  }
  const { gpusByHealth, held, notices, nodes } = overview;
  const counts = HEALTHS.map((health) => `${gpusByHealth[health]} ${health}`).join(', ');
  const sections = [
    ...overviewSections(overview),
    ...(nodes.length > 0 ? [fleetSection(overview)] : []),
  ];
  print([
    `GPUs: ${counts}; ${held} held. Nodes: ${nodes.length}.`,
    ...(mode ? [safe(describeMode(mode))] : []),
    ...notices.map(safe),
    ...sections.flatMap(sectionLines),
  ]);
}

function fleetSection({ nodes }: Overview): Section {
  const { items, note } = limited(nodes, MOST_NODES, 'nodes, none in worse health,');
  const symbol = ({ health, isHeld }: GpuSummary) =>
    isHeld ? `(${SYMBOLS[health]})` : SYMBOLS[health];
  const legend = HEALTHS.map((health) => `${SYMBOLS[health]} ${health}`).join(', ');
  return {
    title: `Fleet: ${legend}, ( ) held`,
    rows: items.map(({ name, gpus }) => [name, gpus.map(symbol).join(' ')]),
    note,
  };
}

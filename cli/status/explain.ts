import { incidentReader } from '../../adapters/kube/incident-reader.ts';
import { controlsIn, controlsOn, controlTable } from '../../exporter/status/controls.ts';
import { endedResource } from '../../exporter/status/ended-resource.ts';
import { explanationSections, titleOf } from '../../exporter/status/explanation-sections.ts';
import { lookUp } from '../../exporter/status/look-up.ts';
import { clock } from '../../model/clock.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import { listSome } from '../../model/text.ts';
import { clientFor } from '../connect.ts';
import { asJson } from '../json-text.ts';
import { safe, sectionLines } from '../terminal.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { listPods } from './list-pods.ts';
import type { Options } from './print-status.ts';
import { readFleet } from './read-fleet.ts';

const print = (lines: string[]) => void process.stdout.write(`${lines.join('\n')}\n`);

export async function explain(what: string, options: Options): Promise<void> {
  const state = await readFleet(options);
  state.unreadable?.forEach(warnUnreadable);
  const client = clientFor(options);
  const problems = new Set<string>();
  const leaveOut = (kind: string) => (error: unknown) =>
    void problems.add(`gpuwarden: ${kind} are left out: ${safe(messageOf(error))}\n`);
  const explanations = await lookUp(what.trim(), {
    ...{ state, now: clock.now(), namespace: options.namespace },
    incidents: incidentReader(client, warnUnreadable),
    listPods: async (name, namespace) =>
      (await listPods(client, name, namespace, { state, leaveOut }).catch(leaveOut('pods'))) ?? [],
    onError: leaveOut('incidents'),
  });
  for (const problem of problems) process.stderr.write(problem);

  const [explanation] = explanations;
  if (!explanation) {
    const ended = endedResource(what.split('/').at(-1) ?? '', state);
    if (ended && options.output === 'text')
      return print([safe(ended.remark), ...ended.sections.flatMap(sectionLines)]);
    throw new UsageError(
      `"${safe(what)}" is not known; allowed: four or more digits of a GPU's UUID, a serial number, a node, ` +
        'a pod, an owner of pods such as job/NAME, an incident, a ComposableResource or a ComposabilityRequest',
    );
  }
  if (explanations.length > 1) {
    const names = listSome(explanations.map(({ subject }) => subject.name));
    throw new UsageError(safe(`"${what}" could be ${names}; say which`));
  }

  if (options.output === 'json') return print([asJson(explanation)]);
  const { verdict, subject } = explanation;
  const heading = [
    ...(verdict ? [verdict.text, ''] : []),
    titleOf(explanation),
    ...subject.remarks,
  ];
  const controls = controlsOn(explanation, controlsIn(state, clock.now()));
  const sections = [
    ...(controls.length > 0 ? [controlTable(controls)] : []),
    ...explanationSections(explanation),
  ];
  print([...heading.map(safe), ...sections.flatMap(sectionLines)]);
}

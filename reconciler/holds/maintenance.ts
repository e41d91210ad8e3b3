import { hasExpired } from '../../model/resources/controls.ts';
import {
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
} from '../../model/resources/core.ts';
import type { Hold } from '../../model/resources/gpu.ts';
import { plainLine } from '../../model/text.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

function drain(reason: Hold['reason'], message: string) {
  return {
    owner: 'Person',
    reason,
    action: 'Drain',
    remedy: 'None',
    message: plainLine(message),
  } as const;
}

/** The holds that people ask for: on the GPU, on its Node, or through a condition of the Node. */
export function maintenanceHolds({ gpu }: Placement, { name, node, now, settings }: NodeFacts) {
  const annotations = node?.metadata.annotations;
  const onNode = annotations?.[MAINTENANCE_ANNOTATION];
  const requests = [
    gpu?.spec?.maintenance,
    onNode === undefined
      ? undefined
      : {
          reason: `${name} is drained: ${onNode}`,
          until: annotations?.[MAINTENANCE_UNTIL_ANNOTATION],
        },
  ];
  const request = requests.find((request) => request && !hasExpired(request.until, now));
  const condition = node?.status?.conditions?.find(
    ({ type, status }) => status === 'True' && settings.maintenanceConditions.includes(type),
  );
  return [
    ...(request ? [drain('Maintenance', request.reason)] : []),
    ...(condition ? [drain('NodeMaintenance', `${name} has the condition ${condition.type}`)] : []),
  ];
}

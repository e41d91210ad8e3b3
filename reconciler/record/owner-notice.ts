import { evicts, type Action } from '../../model/health.ts';
import { workloadOf } from '../../model/incidents.ts';
import type { Notice } from '../../model/notice.ts';
import type { IncidentPod, IncidentSpec } from '../../model/resources/incident.ts';

function fateUnder(action: Action | undefined): string {
  if (!action) return 'is not evicted';
  return evicts(action) ? 'is being evicted' : 'can finish, and no new pod gets this GPU';
}

/** The Event for the top owner of a pod that an incident has hit. */
export function noticeForOwner(incident: IncidentSpec, pod: IncidentPod): Notice {
  const { uuid, node, reason, message, action, faultClass, outages } = incident;
  const subject = uuid ? `${uuid} on ${node}` : node;
  const fault = `${subject} ${action ? 'is held for' : 'has the fault'} ${reason}: ${message}`;
  const more = `See \`gpuwarden explain -n ${pod.namespace} ${workloadOf(pod)}\`.`;
  const text = `Pod ${pod.name} ${fateUnder(action)}: ${fault.replace(/\.$/, '')}. ${more}`;
  if (faultClass !== 'Hardware') return { type: 'Warning', reason: 'GpuHeld', message: text };
  return outages.length > 0
    ? {
        type: 'Warning',
        reason: 'GpuFault',
        message: `The hardware is at fault, not the workload. ${text}`,
      }
    : { type: 'Warning', reason: 'NodeFault', message: `The server has a fault. ${text}` };
}

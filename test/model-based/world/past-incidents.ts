import { labelsOf } from '../../../model/resources/incident-labels.ts';
import { DAY, HOUR, isoTime } from '../../../model/time.ts';

/** Each node has failed on an earlier day, so its next fault makes it a lemon. No history lasts that long. */
export function storePastIncidents({ store, clock, hosts }) {
  for (const [place, { name, cards }] of hosts.entries()) {
    const start = clock.now - (place + 1) * DAY;
    const spec = {
      ...{ node: name, uuid: cards[0].uuid, reason: 'FatalXid', message: 'made up' },
      ...{ health: 'Faulty', faultClass: 'Hardware', remedy: 'Reset' },
      ...{ startedAt: isoTime(start), endedAt: isoTime(start + HOUR) },
      ...{ findings: [], kernelLines: [], steps: [], outages: [], pods: [], interventions: [] },
    };
    store.apply('gpuincidents', `past-${name}`, { metadata: { labels: labelsOf(spec) }, spec });
  }
}

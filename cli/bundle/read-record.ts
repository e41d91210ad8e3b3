import type { KubeClient } from '../../adapters/kube/client.ts';
import { incidentReader } from '../../adapters/kube/incident-reader.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import type { Incident, IncidentQuery } from '../../model/incidents.ts';
import { listSome } from '../../model/text.ts';
import { findGpus, namesGpu, serialOf } from '../controls/target.ts';
import { safe } from '../terminal.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import type { GpuRecord } from './vendor-record.ts';

/** All that the cluster has on one GPU. Its Gpu object may be gone, or its incidents out of reach. */
export async function readGpuRecord(client: KubeClient, text: string): Promise<GpuRecord> {
  const gaps = new Set<string>();
  const reader = incidentReader(client, (object) => {
    warnUnreadable(object);
    gaps.add('Some incidents in the cluster cannot be read by this release, and are left out.');
  });
  const find = (query: IncidentQuery, isWanted?: (incident: Incident) => boolean) =>
    reader.find(query, isWanted).catch((error): Incident[] => {
      // The error itself can name the user.
      process.stderr.write(`gpuwarden: ${safe(messageOf(error))}\n`);
      gaps.add('Incidents could not be read, and are left out.');
      return [];
    });
  const namedIn = (incident: Incident) =>
    [incident, ...incident.outages].filter((gpu) => namesGpu(text, gpu));

  const gpus = await findGpus(client, text);
  const whole = canonicalUuid(text);
  let uuids = gpus.flatMap(({ metadata }) => canonicalUuid(metadata.name) ?? []);
  if (whole) uuids = [whole];
  else if (uuids.length === 0) {
    const known = await find({}, (incident) => namedIn(incident).length > 0);
    uuids = [...new Set(known.flatMap(namedIn).flatMap(({ uuid }) => uuid ?? []))];
  }
  if (uuids.length > 1)
    throw new UsageError(
      safe(`"${text}" could be ${listSome(uuids)}; give more digits of its UUID`),
    );

  const [uuid] = uuids;
  const status = gpus[0]?.status;
  const incidents = uuid ? await find({ uuid }) : [];
  if (!uuid || (!status && incidents.length === 0))
    throw new UsageError(
      `no GPU and no incident has "${safe(text)}"; allowed: a serial number or the first eight or ` +
        'more digits of a UUID from `kubectl get gpus,gpuincidents -o wide`',
    );
  return {
    uuid,
    status: status && { ...status, serial: serialOf(status) },
    incidents,
    gaps: [...gaps],
  };
}

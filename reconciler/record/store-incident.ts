import type { KubeClient } from '../../adapters/kube/client.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { labelsOf } from '../../model/resources/incident-labels.ts';
import {
  GPU_INCIDENTS,
  type GpuIncident,
  type IncidentSpec,
} from '../../model/resources/incident.ts';

/** Writes an incident. If it is not stored as expected, returns what is, and writes nothing. */
export async function storeIncident(
  client: KubeClient,
  name: string,
  spec: IncidentSpec,
  expected: GpuIncident | undefined,
): Promise<{ isWritten: boolean; stored: GpuIncident | undefined }> {
  // People may have added labels and annotations, such as a ticket's number.
  const earlier = expected ? labelsOf(expected.spec) : {};
  const others = Object.entries(expected?.metadata.labels ?? {}).filter(
    ([key]) => !(key in earlier),
  );
  const labels = { ...Object.fromEntries(others), ...labelsOf(spec) };
  // The list of field managers would be a third of each object, and this takes it away.
  const metadata = { ...expected?.metadata, name, labels, managedFields: [{}] };
  try {
    const stored = expected
      ? await client.replace(GPU_INCIDENTS, { metadata, spec })
      : await client.create(GPU_INCIDENTS, { metadata, spec });
    return { isWritten: true, stored };
  } catch (error) {
    if (!hasStatus(error, 404, 409)) throw error;
    return { isWritten: false, stored: await client.get(GPU_INCIDENTS, { name }) };
  }
}

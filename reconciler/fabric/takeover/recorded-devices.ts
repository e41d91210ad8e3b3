import type { FabricDevice } from '../../../adapters/fabric/fabric.ts';
import { uuidOfSerial } from '../../../model/gpu-uuid.ts';
import {
  ORPHAN_ANNOTATION,
  READY_TO_DETACH_ID,
  READY_TO_DETACH_UUID,
  type ComposableResource,
} from '../../../model/resources/composability.ts';

export interface Ids {
  device_id?: string;
  cdi_device_id?: string;
}

/** The device that a resource was made to detach. */
export function markedDevice({
  metadata: { labels, annotations },
}: ComposableResource): Ids | undefined {
  const device_id = labels?.[READY_TO_DETACH_UUID] || undefined;
  const cdi_device_id =
    annotations?.[ORPHAN_ANNOTATION] || labels?.[READY_TO_DETACH_ID] || undefined;
  return device_id || cdi_device_id ? { device_id, cdi_device_id } : undefined;
}

/** An inherited resource may name its device in either way, or only in its labels. */
export function records(resource: ComposableResource, { id, uuid }: FabricDevice): boolean {
  return [resource.status, markedDevice(resource)].some(
    (ids) =>
      ids?.cdi_device_id === id || (uuid !== undefined && uuidOfSerial(ids?.device_id) === uuid),
  );
}

// What a claim's selectors are judged by. No cache keeps it, so it is read when needed.
import type { KubeReader } from '../../adapters/kube/client.ts';
import {
  DEVICE_CLASSES,
  SLICES_WITH_ATTRIBUTES,
  type DescribedDevice,
  type Selectors,
} from '../../model/resources/device-selection.ts';

/** Each DeviceClass's selectors, by its name. */
export async function readClassSelectors(reader: KubeReader): Promise<Map<string, Selectors>> {
  const classes = await reader.list(DEVICE_CLASSES);
  return new Map(classes.map(({ metadata, spec }) => [metadata.name, spec.selectors ?? []]));
}

export async function readDevicesOn(
  reader: KubeReader,
  driver: string,
  node: string,
): Promise<DescribedDevice[]> {
  const fieldSelector = `spec.driver=${driver},spec.nodeName=${node}`;
  const slices = await reader.list(SLICES_WITH_ATTRIBUTES, { fieldSelector });
  return slices.flatMap(({ spec }) => spec.devices ?? []);
}

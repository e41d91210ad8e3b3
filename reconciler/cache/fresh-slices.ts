import type { PublishedDevices } from '../../model/resources/published-devices.ts';
import type { Sources } from './sources.ts';

/** A name can pass to another GPU, and the cache of slices may be the last to know. */
export async function readPublishedAfresh(
  { reader, view }: Pick<Sources, 'view' | 'reader'>,
  node: string,
): Promise<PublishedDevices> {
  const vendor = view.vendorOf(node);
  const fieldSelector = `spec.nodeName=${node},spec.driver=${vendor.draDriver}`;
  const kind = view.slices.of(vendor).informer.resource;
  return view.published(node, await reader.list(kind, { fieldSelector }));
}

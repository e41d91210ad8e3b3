// Which of a host's GPUs a fabric device is, where the fabric does not say.
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { DEVICE_UUID_ANNOTATION } from '../../../model/resources/composability.ts';
import { isPresent, type NodeReport, type ReportedGpu } from '../../../model/resources/gpu-node.ts';
import { listSome } from '../../../model/text.ts';
import { annotationOf, siblingsOf, type ResourceInView } from './resource-run.ts';

/** A person's way of saying that the device is none of the GPUs that the host shows. */
const NONE = 'none';

export type Identity =
  | { state: 'Known'; uuid: string }
  /** No GPU that the driver has named can be it. */
  | { state: 'Unseen' }
  | { state: 'Ambiguous'; message: string };

/** What to store before an attach. An address is reused, so it stands only for a GPU with no UUID. */
export function hostGpus({ gpus }: NodeReport): string[] {
  return gpus.filter(isPresent).map(({ uuid, pciAddress }) => uuid ?? pciAddress);
}

/** The host's GPUs that were not there before the attach, and that no other resource records. */
function newGpus(subject: ResourceInView): ReportedGpu[] {
  const before = subject.resource.status?.operation?.hostBefore ?? [];
  return unrecorded(subject).filter(
    (gpu) => isPresent(gpu) && !before.includes(gpu.uuid ?? '') && !before.includes(gpu.pciAddress),
  );
}

function unrecorded(subject: ResourceInView): ReportedGpu[] {
  const recorded = siblingsOf(subject).map(({ status }) => status?.device_id);
  const gpus = subject.view.liveReport(subject.resource.spec.target_node)?.gpus ?? [];
  return gpus.filter(({ uuid }) => !uuid || !recorded.includes(uuid));
}

/** GPUs that could be the resource's, though the driver has given no UUID for them. */
export function unnamedNewGpus(subject: ResourceInView): ReportedGpu[] {
  return newGpus(subject).filter(({ uuid }) => !uuid);
}

/** A wrong answer would cut a GPU that is in use, so it never guesses. */
export function identify(subject: ResourceInView): Identity {
  const { cdi_device_id: device, operation, state } = subject.resource.status ?? {};
  const stated = annotationOf(subject.resource, DEVICE_UUID_ANNOTATION);
  if (stated === NONE && state === 'Detaching') return { state: 'Unseen' };
  if (stated) return asStated(subject, stated);

  const remembered = unrecorded(subject).find(
    (gpu) => isPresent(gpu) && subject.view.gpu(gpu.uuid ?? '')?.status?.fabricDevice === device,
  );
  if (remembered?.uuid) return { state: 'Known', uuid: remembered.uuid };

  const all = newGpus(subject);
  const named = all.flatMap(({ uuid }) => (uuid ? [uuid] : []));
  const [only] = named;
  if (!only) return { state: 'Unseen' };
  // With no record of what was there before, the one GPU left over may be built in.
  if (operation?.hostBefore && all.length === 1) return { state: 'Known', uuid: only };
  const message =
    `the fabric gives no UUID for device ${device}, which could be ${listSome(named, 8)}; ` +
    `annotate this resource with ${DEVICE_UUID_ANNOTATION}=<its UUID>`;
  return { state: 'Ambiguous', message };
}

function asStated(subject: ResourceInView, stated: string): Identity {
  const uuid = canonicalUuid(stated);
  if (uuid && unrecorded(subject).some((gpu) => gpu.uuid === uuid)) return { state: 'Known', uuid };
  const message = `${DEVICE_UUID_ANNOTATION} is "${stated}", which is no GPU of ${subject.resource.spec.target_node}, or is another resource's`;
  return { state: 'Ambiguous', message };
}

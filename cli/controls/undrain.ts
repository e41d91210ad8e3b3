import type { KubeClient } from '../../adapters/kube/client.ts';
import { readMode } from '../../adapters/kube/mode-lease.ts';
import { ownUser } from '../../adapters/kube/own-user.ts';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import { ACTIVE_CHECKS } from '../../model/resources/active-check.ts';
import { AUTHOR_ANNOTATION, RELEASE_AUTHOR_ANNOTATION } from '../../model/resources/authors.ts';
import {
  AFTER_CHECK_ANNOTATION,
  MAINTENANCE_ANNOTATION,
  NODES,
  type Node,
} from '../../model/resources/core.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS, hasHold, needsCordon, type Gpu } from '../../model/resources/gpu.ts';
import { isAutomatic, isUnderstood, type Hold } from '../../model/resources/hold.ts';
import { listSome } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { assertCanRun, findChecksFor } from './checks-for-target.ts';
import { drainAnnotations } from './drain.ts';
import { findTarget, gpusOn, nameOf, type GpuOnNode, type Target } from './target.ts';

// Each of these returns the lines to print.

interface Release {
  by: string | undefined;
  /** Set if the GPUs have to pass these first. */
  afterCheck?: { request: string; checks: string };
}

export async function undrain(
  client: KubeClient,
  text: string,
  { afterCheck }: { afterCheck?: boolean },
): Promise<string[]> {
  const [target, by] = await Promise.all([findTarget(client, text), ownUser(client)]);
  const release = {
    by,
    afterCheck: afterCheck ? await planCheck(client, target, text) : undefined,
  };
  const lines = await ('node' in target
    ? undrainNode(client, target.node, release)
    : undrainGpu(client, target.gpu, release));
  if (!release.afterCheck) return lines;
  const next = `${text} returns by itself once it has passed ${release.afterCheck.checks}. Follow it with \`gpuwarden explain ${text}\`.`;
  return [...lines, next];
}

/** Throws before anything is changed, if no check would follow. */
async function planCheck(client: KubeClient, target: Target, text: string) {
  const [all, mode] = await Promise.all([
    client.list(ACTIVE_CHECKS, {}, warnUnreadable),
    readMode(client),
  ]);
  const active = all.filter(({ spec }) => !spec.suspend);
  const found = await findChecksFor(client, target, active);
  const untested = found.filter(({ checks }) => checks.length === 0).map(({ gpu }) => nameOf(gpu));
  if (untested.length > 0 || found.length === 0) {
    throw new UsageError(
      `no ActiveCheck covers ${listSome(untested) || text}, so nothing was changed; a check has to select the GPU and not be suspended, and the GPU must be neither partitioned nor under a device plugin`,
    );
  }
  for (const { checks } of found) checks.forEach(assertCanRun);
  if (mode.name === 'observe' && !mode.overridden)
    throw new UsageError('no check runs while the mode is observe, so nothing was changed');
  const names = new Set(found.flatMap(({ checks }) => checks.map(({ metadata }) => metadata.name)));
  return { request: isoTime(clock.now()), checks: listSome([...names].sort(), 10) };
}

async function undrainGpu(client: KubeClient, gpu: Gpu, release: Release): Promise<string[]> {
  const { spec, annotations } = releaseOf(gpu, release);
  await client.patch(GPUS, gpu, {
    metadata: { annotations: { ...annotations, [AUTHOR_ANNOTATION]: null } },
    spec: { ...spec, maintenance: null },
  });
  const node = gpu.status && (await client.get(NODES, { name: gpu.status.node }));
  const remaining = (gpu.status?.holds ?? []).filter(
    (hold) =>
      isUnderstood(hold) &&
      !isAutomatic(hold) &&
      (hold.reason !== 'Maintenance' || isDrained(node)),
  );
  return [
    `Released ${nameOf(gpu)}, and acknowledged all evidence so far.`,
    ...remaining.map((hold) => stillHeld(gpu, hold)),
    ...(release.afterCheck || remaining.length > 0 ? [] : await aboutGate(client, [gpu])),
  ];
}

/** A GPU with a fault or a drain of its own stays out: the end of work on a node says nothing of it. */
async function undrainNode(client: KubeClient, node: Node, release: Release): Promise<string[]> {
  const { name } = node.metadata;
  const { afterCheck } = release;
  const gpus = await gpusOn(client, name);
  const hasNodeFailed = gpus.every(hasFailedGate);
  const lines = [`Released ${name}.`];
  const returning: Gpu[] = [];
  const cordons: string[] = [];
  for (const gpu of gpus) {
    const { uuid, holds } = gpu.status;
    // To end a drain is not to skip the checks, and one GPU's fail is its own fault.
    const keepsGate = !afterCheck && (isDrained(node) || (hasFailedGate(gpu) && !hasNodeFailed));
    const isOfNode = ({ owner, reason }: Hold) => owner === 'NodeCheck' || reason === 'Acceptance';
    const hasOwnFault = holds.some(
      (hold) =>
        (hold.owner === 'Check' && hold.reason !== 'Acceptance') ||
        (hold.owner !== 'NodeCheck' && !isUnderstood(hold)),
    );
    // One release ends all of a GPU's automatic holds.
    const staysAtGate = keepsGate && hasHold(gpu.status, 'Acceptance');
    const isReleased = !hasOwnFault && !staysAtGate && holds.some(isOfNode);
    if (isReleased) {
      const { spec, annotations } = releaseOf(gpu, release);
      await client.patch(GPUS, gpu, { metadata: { annotations }, spec });
    }
    const remaining = holds.filter((hold) =>
      hold.reason === 'Maintenance' ? gpu.spec?.maintenance : !isReleased || !isAutomatic(hold),
    );
    lines.push(...remaining.map((hold) => stillHeld(gpu, hold)));
    if (remaining.length === 0) returning.push(gpu);
    const cordoning = remaining.find(({ wholeNode }) => wholeNode ?? needsCordon(gpu.status));
    if (cordoning)
      cordons.push(
        `All of ${name} stays cordoned while ${uuid} is held for ${cordoning.reason}. \`gpuwarden explain ${uuid}\` says what ends that.`,
      );
  }
  // Last, since a release after it would also end the checks that follow a reboot.
  const request = afterCheck && { [AFTER_CHECK_ANNOTATION]: afterCheck.request };
  await client.patch(NODES, node, {
    metadata: { annotations: { ...drainAnnotations({}), ...request } },
  });
  return [...lines, ...cordons, ...(afterCheck ? [] : await aboutGate(client, returning))];
}

function isDrained(node: Node | undefined): boolean {
  return node?.metadata.annotations?.[MAINTENANCE_ANNOTATION] !== undefined;
}

function hasFailedGate({ status }: GpuOnNode): boolean {
  return status.acceptance?.checks.some(({ state }) => state === 'Failed') ?? false;
}

/** For GPUs that nothing else holds now. */
async function aboutGate(client: KubeClient, gpus: Gpu[]): Promise<string[]> {
  const held = gpus.flatMap(({ status }) => (status?.heldInBoot ? status : []));
  // It only adds a remark, so someone who may not read GpuNodes can do without.
  const gpuNode =
    held[0] && (await client.get(GPU_NODES, { name: held[0].node }).catch(() => undefined));
  const bootId = gpuNode?.status?.bootId;
  if (bootId && held.some(({ heldInBoot }) => heldInBoot !== bootId))
    return [
      'The node has been rebooted meanwhile, so the checks that are required for acceptance come first. To skip them, run this command again.',
    ];
  return gpus.some(({ status }) => hasHold(status, 'Acceptance'))
    ? ['The checks for acceptance are skipped.']
    : [];
}

/** In one write, so that no pod lands between the release and the request for a check. */
function releaseOf(gpu: Gpu, { by, afterCheck }: Release) {
  const releasedAt = acknowledgement(gpu);
  const annotations = { [RELEASE_AUTHOR_ANNOTATION]: by ? `${releasedAt} ${by}` : null };
  return { spec: { releasedAt, afterCheck: afterCheck?.request }, annotations };
}

/** Now, or the time of the last evidence if this machine's clock is behind. */
function acknowledgement({ status }: Gpu): string {
  const times = [
    ...(status?.findings ?? []).map(({ since, lastSeen = since }) => lastSeen),
    ...(status?.holds ?? []).map(({ since }) => since),
  ];
  return isoTime(Math.max(clock.now(), ...times.map((time) => Date.parse(time))));
}

function stillHeld(gpu: Gpu, { reason, message }: Hold): string {
  return `${gpu.status?.uuid} stays held for ${reason}: ${message}`;
}

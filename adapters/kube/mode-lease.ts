// A Lease only because the controller may write those in its namespace. Nobody holds it.
import type { Logger } from 'pino';
import { clock } from '../../model/clock.ts';
import { attempt, messageOf } from '../../model/errors.ts';
import {
  knownModeSchema,
  MODE_ANNOTATION,
  MODE_LABEL,
  MODE_LEASE,
  type FleetMode,
  type KnownMode,
} from '../../model/fleet-mode.ts';
import { LEASES, microTime, type Lease } from '../../model/resources/core.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { errorFields } from '../error-report.ts';
import { backoffMs, pause } from '../timing.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

const FIRST_LOOK_MS = 250;
/** A node's labels can give it another mode at any time. */
const LATER_LOOK_MS = 5 * SECOND;

export interface ModePublisher {
  client: KubeClient;
  namespace: string;
  log: Logger;
  /** Nothing while this replica does not act. */
  currentMode: () => KnownMode | undefined;
}

/** Writes the mode when the replica starts to act, and again only if it changes. Never throws. */
export async function publishMode(publisher: ModePublisher, signal: AbortSignal): Promise<void> {
  let written: KnownMode | undefined;
  let failures = 0;
  while (!signal.aborted) {
    try {
      const mode = publisher.currentMode();
      if (mode && !sameJson(mode, written)) await write(publisher, mode);
      written = mode ?? written;
      failures = 0;
      await pause(written ? LATER_LOOK_MS : FIRST_LOOK_MS, signal);
    } catch (error) {
      publisher.log.warn(errorFields(error), 'cannot write the mode for `gpuwarden status`');
      await pause(backoffMs(++failures, SECOND, MINUTE), signal);
    }
  }
}

async function write({ client, namespace }: ModePublisher, mode: KnownMode): Promise<void> {
  const existing = await client.get(LEASES, { name: MODE_LEASE, namespace });
  const lease = {
    metadata: {
      ...{ name: MODE_LEASE, namespace, resourceVersion: existing?.metadata.resourceVersion },
      labels: { [MODE_LABEL]: mode.name },
      annotations: { [MODE_ANNOTATION]: JSON.stringify(mode) },
    },
    spec: { renewTime: microTime(clock.now()) },
  };
  await (existing ? client.replace(LEASES, lease) : client.create(LEASES, lease));
}

export function listModeLeases(client: KubeClient): Promise<Lease[]> {
  return client.list(LEASES, { labelSelector: MODE_LABEL });
}

/** As the last controller to act has written it, in whichever namespace. Never throws. */
export async function readMode(client: KubeClient): Promise<FleetMode> {
  const unknown = (problem: string) => ({ name: 'unknown', problem }) as const;
  const writtenAt = ({ spec }: Lease) => spec.renewTime ?? '';
  let leases: Lease[];
  try {
    leases = await listModeLeases(client);
  } catch (error) {
    return unknown(
      hasStatus(error, 403)
        ? 'the controller writes it in a Lease, and you may not list Leases in all namespaces'
        : messageOf(error),
    );
  }
  const [latest] = leases.sort((a, b) => writtenAt(b).localeCompare(writtenAt(a)));
  if (!latest) return unknown('no controller has started, or it is of an older release');
  const text = latest.metadata.annotations?.[MODE_ANNOTATION] ?? '';
  return (
    attempt(() => knownModeSchema.parse(JSON.parse(text))) ??
    unknown(`this release cannot read the Lease ${objectKey(latest.metadata)}`)
  );
}

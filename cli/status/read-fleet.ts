import type { Scope } from '../../adapters/kube/client.ts';
import { NotServedError } from '../../adapters/kube/errors.ts';
import { readMode } from '../../adapters/kube/mode-lease.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import { ACTIVE_CHECKS } from '../../model/resources/active-check.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import { GPU_PAUSES, GPU_SILENCES } from '../../model/resources/controls.ts';
import { NODES } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES } from '../../model/resources/dra.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import {
  MANAGED_BY_LABEL,
  MANAGER,
  type KubeObject,
  type ResourceKind,
} from '../../model/resources/metadata.ts';
import { plainLine } from '../../model/text.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';

/** Only the Gpus are needed. Someone who may read nothing else still gets an answer, with a warning. */
export async function readFleet(choice: ClusterChoice): Promise<FleetState> {
  const client = clientFor(choice);
  const unreadable: Unreadable[] = [];
  const note = (object: Unreadable) => void unreadable.push(object);
  const gpus = await client.list(GPUS, {}, note).catch((error) => {
    throw new UsageError(messageOf(error));
  });
  const optional = <T extends KubeObject>(kind: ResourceKind<T>, scope?: Scope): Promise<T[]> =>
    client.list(kind, scope, note).catch((error) => {
      if (!(error instanceof NotServedError))
        process.stderr.write(
          `gpuwarden: ${kind.plural} are left out: ${plainLine(messageOf(error))}\n`,
        );
      return [];
    });
  const [gpuNodes, nodes, rules, resources, requests, pauses, silences, activeChecks, mode] =
    await Promise.all([
      optional(GPU_NODES),
      optional(NODES),
      optional(DEVICE_TAINT_RULES, { labelSelector: `${MANAGED_BY_LABEL}=${MANAGER}` }),
      optional(COMPOSABLE_RESOURCES),
      optional(COMPOSABILITY_REQUESTS),
      optional(GPU_PAUSES),
      optional(GPU_SILENCES),
      optional(ACTIVE_CHECKS),
      readMode(client),
    ]);
  const state = { gpus, gpuNodes, nodes, rules, resources, requests, pauses, silences };
  return { ...state, activeChecks, unreadable, mode };
}

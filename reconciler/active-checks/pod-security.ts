import { definitionOf, type SecurityContext } from '../../model/active-tools.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import type { KubeObject } from '../../model/resources/metadata.ts';

const NOBODY = 65534;
/** OpenShift picks a pod's user from this range, and refuses any other. */
const UID_RANGE_ANNOTATION = 'openshift.io/sa.scc.uid-range';

/** The container's: the level `restricted`, less what the check asks for. */
export function securityContextFor(check: ActiveCheck, namespace: KubeObject | undefined) {
  const { runAsNonRoot, runAsUser, runAsGroup, capabilities } = askedBy(check);
  const always = { allowPrivilegeEscalation: false, runAsUser, runAsGroup };
  // Root is of little use without the runtime's default capabilities.
  if (runAsNonRoot === false || runAsUser === 0) return { ...always, capabilities };
  const isAssigned = namespace?.metadata.annotations?.[UID_RANGE_ANNOTATION] !== undefined;
  return {
    ...always,
    runAsNonRoot: true,
    // The kubelet would not start an image whose own user is root.
    runAsUser: runAsUser ?? (isAssigned ? undefined : NOBODY),
    capabilities: { ...capabilities, drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
}

function askedBy({ spec, status }: ActiveCheck): SecurityContext {
  const ofTool = definitionOf(spec.tool).securityContext;
  return spec.securityContext ?? ofTool ?? { runAsNonRoot: !status?.keepsImageUser };
}

/**
 * Settled at first sight. An earlier release ran every image as its own user, and one that needs
 * root would now exit with 1, which fails healthy GPUs.
 */
export function keepsImageUser({ status }: ActiveCheck): boolean {
  return status !== undefined && (status.keepsImageUser ?? status.passed + status.failed > 0);
}

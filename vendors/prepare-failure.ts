// The kubelet's words around a DRA driver's error. It gives them only as prose.
import { allocatedDevices, type ResourceClaim } from '../model/resources/dra.ts';
import type { Blame } from './vendor-profile.ts';

/** Anything else is the kubelet failing to reach a driver, or to read a claim. */
const DRIVER_ANSWER =
  /NodePrepareResources failed for (?:Resource)?Claim (?:[^\s/]+\/)?([^\s:/]+): (.*)/is;
/** The claim is its `namespace/name:uid`, or only its UID. */
const PREFIX = /^error preparing devices for claim(?: \S+)?: /i;

/** `judge` gets the driver's own error. Nothing if the claim has no device of that driver. */
export function blamePrepareFailure(
  message: string,
  claims: ResourceClaim[],
  driver: string,
  judge: (error: string, claim: ResourceClaim) => Blame,
): Blame | undefined {
  const [, name, answer] = DRIVER_ANSWER.exec(message) ?? [];
  if (!answer) return { cause: 'Driver', error: message, devices: [] };
  const claim = claims.find(({ metadata }) => metadata.name === name);
  const isIts = claim && allocatedDevices(claim).some((device) => device.driver === driver);
  return isIts ? judge(answer.replace(PREFIX, ''), claim) : undefined;
}

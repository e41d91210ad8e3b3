// AMD's DRA driver only writes the names of device files down, so its errors say nothing of a GPU.
import type { ResourceClaim } from '../../../model/resources/dra.ts';
import { blamePrepareFailure } from '../../prepare-failure.ts';
import type { Blame } from '../../vendor-profile.ts';
import { AMD_DRIVER } from './devices.ts';

const BAD_REQUEST = /opaque|decod|normaliz|validating|cannot apply/i;

/** Nothing if it is about another driver's devices. */
export function blameFor(message: string, claims: ResourceClaim[]): Blame | undefined {
  return blamePrepareFailure(message, claims, AMD_DRIVER, (error, claim) => {
    const devices = error.match(/(?<![\w-])gpu-\d+-[\w-]+/g) ?? [];
    if (BAD_REQUEST.test(error)) return { cause: 'Claim', error, devices };
    // With its claim, a GPU that another check calls broken is blamed.
    return { cause: 'Driver', error, devices, claim };
  });
}

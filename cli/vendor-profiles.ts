import { AMD_PROFILE } from '../vendors/amd/profile.ts';
import { NVIDIA_PROFILE } from '../vendors/nvidia/profile.ts';
import type { VendorProfiles } from '../vendors/vendor-profile.ts';

export const VENDOR_PROFILES: VendorProfiles = [NVIDIA_PROFILE, AMD_PROFILE];

export const ON_DEMAND_DRIVERS = VENDOR_PROFILES.flatMap(({ canAttach, draDriver }) =>
  canAttach ? draDriver : [],
);

import { offerPermissions, WITHDRAW_PERMISSIONS, type Permission } from '../model/permissions.ts';
import type { ControllerSettings } from '../model/settings/definitions.ts';
import { enforcesAnywhere } from '../model/settings/node-overrides.ts';
import { ON_DEMAND_DRIVERS } from './vendor-profiles.ts';

/** What a controller with these settings needs to attach on demand. */
export function onDemandPermissions(settings: ControllerSettings): Permission[] {
  if (settings.onDemand.length === 0) return [];
  const toOffer = enforcesAnywhere(settings) ? offerPermissions(ON_DEMAND_DRIVERS) : [];
  return [...WITHDRAW_PERMISSIONS, ...toOffer];
}
